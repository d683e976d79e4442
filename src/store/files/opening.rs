//! Opening the store, and closing it.

use std::fs::{self, File};
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::acknowledged::Mark;
use super::inspection::{self, Findings};
use super::open_files::OpenFiles;
use super::sqlite_files::SqlitePaths;
use super::{backup, recreation, transcripts};
use crate::store::format::migrations;
use crate::store::repair::set_aside;
use crate::store::{Result, Store, StoreError};
use crate::sys::paths::{DATABASE_FILE, LOCK_FILE};

/// A person makes this file to let the next start go on although state is missing.
const CONSENT_FILE: &str = "accept-loss";

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = lock(folder)?;
        recreation::take_rescued(folder)?;
        let mark = Mark::read(folder);
        let findings = inspection::inspect(folder, mark.as_ref())?;
        let consent = folder.join(CONSENT_FILE);
        if let Some(cause) = findings.loss.clone().filter(|_| !consent.exists()) {
            return Err(StoreError::Incomplete { cause, consent });
        }
        let mark = prepare_folder(folder, &findings, mark)?;
        remove_if_there(&consent)?;

        let database = connect(Connection::open(folder.join(DATABASE_FILE))?)?;
        backup::unpack(&database, folder)?;
        let files = OpenFiles::new(folder, &database, lock, mark.checkpointed)?;
        let mut store = Self::with(database, Some(files));
        store.last_ids.replace(mark.ids);
        store.counters()?;
        // A start needs no free space, and the first commit begins the count if this cannot.
        if mark.commits.is_none()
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
        Ok(Self::with(connect(database)?, None))
    }

    /// Makes the first counted commit, so that from now on the mark shows any loss.
    fn begin_counting(&mut self) -> Result<()> {
        self.begin()?;
        self.commit_and_count()?;
        self.changes_at_begin = None;
        self.checkpoint()
    }

    /// Moves all that the log holds into the main file.
    fn checkpoint(&mut self) -> Result<()> {
        self.value::<i64>("PRAGMA wal_checkpoint(TRUNCATE)", [])?;
        if let Some(files) = &mut self.files {
            files.note_writes(&self.database);
            files.sync_mark(&self.last_ids.borrow())?;
        }
        Ok(())
    }
}

/// After a clean stop, the main file holds everything by itself.
impl Drop for Store {
    fn drop(&mut self) {
        if self.files.is_none() || self.lost.is_some() {
            return;
        }
        self.roll_back();
        // The scan's connection would hold the checkpoint up.
        self.finish_scan();
        if let Err(error) = self.check_files().and_then(|()| self.checkpoint()) {
            tracing::error!("cannot close the database: {error}");
            leave_files_at_close(&self.database);
        }
    }
}

/// Stops SQLite from copying its log into the main file, and deleting the log, when it closes.
pub fn leave_files_at_close(database: &Connection) {
    // Only an option that SQLite does not know is refused.
    let _ = database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
}

pub fn lock(folder: &Path) -> Result<File> {
    let lock = File::create(folder.join(LOCK_FILE))?;
    lock.try_lock().map_err(|error| match error {
        fs::TryLockError::WouldBlock => StoreError::InUse,
        fs::TryLockError::Error(error) => error.into(),
    })?;
    Ok(lock)
}

/// Clears the way for SQLite, and returns the mark that holds from now on.
fn prepare_folder(folder: &Path, findings: &Findings, mark: Option<Mark>) -> Result<Mark> {
    let paths = SqlitePaths::of(folder);
    if let Some(cause) = &findings.loss {
        tracing::warn!("going on with what is left, as {CONSENT_FILE} asks: {cause}");
        // SQLite is about to overwrite or delete the part that it cannot use.
        if paths.log.metadata().is_ok_and(|log| log.len() > 0) {
            fs::copy(&paths.log, set_aside::place_for(folder, &paths.log)?)?;
        }
    }
    if findings.is_without_log {
        remove_if_there(&paths.log)?;
        remove_if_there(&paths.log_index)?;
    }
    fs::create_dir_all(folder.join(transcripts::FOLDER))?;
    let is_new = mark.is_none() && !paths.main.exists();
    let mut mark = mark.unwrap_or_default();
    // Without a mark, a log that a crash left in the very first start would look like a loss.
    if is_new || findings.is_backup || findings.loss.is_some() {
        (mark.commits, mark.checkpointed) = (None, None);
        mark.write_and_sync(&Mark::open_file(folder)?)?;
    }
    Ok(mark)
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

pub fn remove_if_there(file: &Path) -> std::io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_daemon() {
        let folder = tempfile::tempdir().unwrap();
        let _first = Store::open(folder.path()).unwrap();
        assert!(matches!(Store::open(folder.path()), Err(StoreError::InUse)));
    }
}
