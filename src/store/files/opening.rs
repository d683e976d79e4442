//! Opening the store, and closing it.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::acknowledged::Acknowledged;
use super::inspection::{self, Inspection};
use super::open_files::{OpenFiles, lock};
use super::sqlite_files::SqlitePaths;
use super::{backup, recreation, transcripts};
use crate::store::format::migrations;
use crate::store::repair::set_aside;
use crate::store::{Result, Store, StoreError};
use crate::sys::paths::DATABASE_FILE;
use crate::sys::remove_if_exists;

/// A person creates this file to let the daemon start although state is missing.
const CONSENT_FILE: &str = "accept-loss";
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = await_lock(folder)?;
        recreation::import_rescued_database(folder)?;
        let acknowledged = Acknowledged::read(folder);
        let inspection = inspection::inspect(folder, acknowledged.as_ref())?;
        let consent_file = folder.join(CONSENT_FILE);
        if let Some(cause) = inspection.loss.clone().filter(|_| !consent_file.exists()) {
            return Err(StoreError::Incomplete {
                cause,
                consent_file,
            });
        }
        let acknowledged = prepare_folder(folder, &inspection, acknowledged)?;
        remove_if_exists(&consent_file)?;

        let database = connect(Connection::open(folder.join(DATABASE_FILE))?)?;
        backup::unpack(&database, folder)?;
        let files = OpenFiles::new(folder, &database, lock, acknowledged.checkpointed)?;
        let mut store = Self::new(database, Some(files));
        store.last_ids.replace(acknowledged.ids);
        store.counters()?;
        // Starting must work on a full disk. If this write fails, the first commit begins the
        // count.
        if acknowledged.commits.is_none()
            && let Err(error) = store.begin_counting()
        {
            tracing::warn!("cannot write to the database: {error}");
            store.roll_back();
        }
        store.start_scan();
        Ok(store)
    }

    /// A store with no state folder, and so no transcripts, for tests that drive the engine.
    pub fn on_connection(database: Connection) -> Result<Self> {
        Ok(Self::new(connect(database)?, None))
    }

    /// Makes the first counted commit, so that from now on the `acknowledged` file shows any loss.
    fn begin_counting(&mut self) -> Result<()> {
        self.begin()?;
        self.commit_and_count()?;
        self.changes_at_begin = None;
        self.checkpoint()
    }

    /// Moves the log's contents into the main file.
    fn checkpoint(&mut self) -> Result<()> {
        self.value::<i64>("PRAGMA wal_checkpoint(TRUNCATE)", [])?;
        if let Some(files) = &mut self.files {
            files.record_own_writes(&self.database);
            files.sync_acknowledged(&self.last_ids.borrow())?;
        }
        Ok(())
    }
}

/// Makes a checkpoint, so that after a clean stop the main file holds everything without the log.
impl Drop for Store {
    fn drop(&mut self) {
        if self.files.is_none() || self.fatal_error.is_some() {
            return;
        }
        self.roll_back();
        // The scan's connection would block the checkpoint.
        self.finish_scan();
        if let Err(error) = self.check_files().and_then(|()| self.checkpoint()) {
            tracing::error!("cannot close the database: {error}");
            skip_checkpoint_on_close(&self.database);
        }
    }
}

/// The lock can outlive a killed daemon: a worker that was just starting shares it until its `exec`.
fn await_lock(folder: &Path) -> Result<File> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    loop {
        match lock(folder) {
            Err(StoreError::InUse) if Instant::now() < deadline => {
                thread::sleep(LOCK_POLL_INTERVAL)
            }
            locked => return locked,
        }
    }
}

/// Stops SQLite from copying its log into the main file, and deleting the log, when it closes.
pub fn skip_checkpoint_on_close(database: &Connection) {
    // This fails only for an option that SQLite does not know.
    let _ = database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
}

/// Removes or saves the files that SQLite must not use, and returns the up-to-date contents of the
/// `acknowledged` file.
fn prepare_folder(
    folder: &Path,
    inspection: &Inspection,
    acknowledged: Option<Acknowledged>,
) -> Result<Acknowledged> {
    let paths = SqlitePaths::of(folder);
    if let Some(cause) = &inspection.loss {
        tracing::warn!("going on with what is left, as {CONSENT_FILE} asks: {cause}");
        // Keep a copy of the log, since SQLite overwrites or deletes the part that it cannot use.
        if paths.log.metadata().is_ok_and(|log| log.len() > 0) {
            fs::copy(&paths.log, set_aside::unused_path(folder, &paths.log)?)?;
        }
    }
    if inspection.is_without_log {
        remove_if_exists(&paths.log)?;
        remove_if_exists(&paths.log_index)?;
    }
    fs::create_dir_all(folder.join(transcripts::FOLDER))?;
    let is_new = acknowledged.is_none() && !paths.main.exists();
    let mut acknowledged = acknowledged.unwrap_or_default();
    // Without an `acknowledged` file, a log left by a crash during the very first start would look
    // like a loss.
    if is_new || inspection.is_backup || inspection.loss.is_some() {
        (acknowledged.commits, acknowledged.checkpointed) = (None, None);
        acknowledged.write_and_sync(&Acknowledged::open_file(folder)?)?;
    }
    Ok(acknowledged)
}

pub fn connect(mut database: Connection) -> Result<Connection> {
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
         PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 8388608;",
    )?;
    database.set_prepared_statement_cache_capacity(96);
    migrations().to_latest(&mut database)?;
    Ok(database)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::paths::LOCK_FILE;

    #[test]
    fn a_folder_has_one_daemon() {
        let folder = tempfile::tempdir().unwrap();
        let _first = Store::open(folder.path()).unwrap();
        assert!(matches!(Store::open(folder.path()), Err(StoreError::InUse)));
    }

    #[test]
    fn a_lock_that_outlives_its_daemon_for_a_moment_is_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let (leftover, path) = (lock(folder.path()).unwrap(), folder.path().join(LOCK_FILE));
        thread::scope(|scope| {
            let next = scope.spawn(|| Store::open(folder.path()).map(drop));
            // Each try empties the file, so a second one shows that the first was refused.
            for _ in 0..2 {
                fs::write(&path, "x").unwrap();
                while path.metadata().unwrap().len() > 0 && !next.is_finished() {
                    thread::yield_now();
                }
            }
            drop(leftover);
            next.join().unwrap().unwrap();
        });
    }
}
