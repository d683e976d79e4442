//! Putting back what is deleted from the state folder, or replaced in it, while the daemon runs.
//! The open connection can still read a deleted database, and writes it out again.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::inspection::{self, check};
use super::open_files::{Interference, OpenFiles};
use super::opening::{connect, leave_files_at_close, remove_if_there};
use super::sqlite_files::SqlitePaths;
use super::transcripts;
use crate::store::repair::set_aside;
use crate::store::{Result, Store, StoreError};
use crate::sys::paths::{self, DATABASE_FILE, LOCK_FILE, MARK_FILE};

/// The new database has this name until it is whole.
const UNFINISHED_FILE: &str = "rewritten.db";
const RESCUED_FILE: &str = "rescued.db";

impl Store {
    /// The files whose removal the next transaction would notice and undo.
    pub fn guarded_files(&self) -> Vec<PathBuf> {
        let of = |folder: &Path| {
            let sqlite = SqlitePaths::of(folder);
            let others = [LOCK_FILE, MARK_FILE, transcripts::FOLDER].map(|name| folder.join(name));
            [[sqlite.main, sqlite.log, sqlite.log_index], others].concat()
        };
        self.folder().map(of).unwrap_or_default()
    }

    /// Makes sure that what is written next goes to the state folder.
    pub(crate) fn check_files(&mut self) -> Result<()> {
        self.check_not_lost()?;
        let Some(files) = &mut self.files else {
            return Ok(());
        };
        let interference = files.interference(&self.database)?;
        let (folder, has_small_files) =
            (files.folder.clone(), files.has_lock() && files.has_mark());
        match interference {
            Interference::Overwritten => {
                return Err(self.give_up("another database was copied over stib.db"));
            }
            Interference::Edited => self.start_scan(),
            Interference::Removed | Interference::None => {}
        }
        if interference != Interference::Removed
            && has_small_files
            && folder.join(transcripts::FOLDER).exists()
            && !self.lacks_waits_marker()
        {
            return Ok(());
        }

        if let Err(error) = paths::recreate_folder(&folder, 0o700) {
            return Err(self.give_up(&format!("the state folder is gone ({error})")));
        }
        let Some(files) = &mut self.files else {
            return Ok(());
        };
        match files.remake_lock() {
            Err(StoreError::InUse) => {
                return Err(self.give_up("another stibd has taken the state folder"));
            }
            locked => locked?,
        }
        // More may have been removed while `recreate_folder` waited.
        if files.interference(&self.database)? == Interference::Removed {
            self.rewrite(&folder)?;
        }
        // These only spare trouble later, so a full disk must not fail the transaction.
        let ids = self.last_ids.borrow();
        let _ = self.files.as_mut().map(|files| files.remake_mark(&ids));
        let _ = fs::create_dir(folder.join(transcripts::FOLDER));
        if self.lacks_waits_marker() {
            let _ = self.mark_holds_waits(true);
        }
        Ok(())
    }

    fn rewrite(&mut self, folder: &Path) -> Result<()> {
        let Some(files) = &self.files else {
            return Ok(());
        };
        let is_whole = check(&self.database, "integrity_check").is_ok()
            && inspection::commits(&self.database).ok() == Some(files.commits);
        if !is_whole {
            return Err(self.give_up("a part of stib.db or stib.db-wal was destroyed"));
        }
        let (main, unfinished) = (folder.join(DATABASE_FILE), folder.join(UNFINISHED_FILE));
        copy_to(&self.database, &unfinished)?;
        if !files.has_main() && main.exists() {
            let place = set_aside::place_for(folder, &main)?;
            fs::rename(&main, &place)?;
            tracing::warn!(
                "another file was put in the place of stib.db, and is now {}. To restore a backup, stop the daemon first",
                place.display()
            );
        }
        // After a crash from here on, a start sees by the new file's header that the log is not its own.
        fs::rename(&unfinished, &main)?;
        File::open(folder)?.sync_all()?;
        leave_files_at_close(&self.database);
        let paths = SqlitePaths::of(folder);
        remove_if_there(&paths.log)?;
        remove_if_there(&paths.log_index)?;

        let database = connect(Connection::open(main)?)?;
        let (lock, commits) = (files.lock.try_clone()?, files.commits);
        let files = OpenFiles::new(folder, &database, lock, Some(commits))?;
        self.database = database;
        self.files
            .insert(files)
            .sync_mark(&self.last_ids.borrow())?;
        tracing::warn!(
            "the database's files were removed or replaced, and have been written again"
        );
        Ok(())
    }

    /// Saves what can still be read, if there is a place for it, and refuses all further use.
    fn give_up(&mut self, cause: &str) -> StoreError {
        leave_files_at_close(&self.database);
        let place = self.folder().and_then(|folder| match folder.exists() {
            true => set_aside::place_for(folder, Path::new(RESCUED_FILE)).ok(),
            false => rescue_place(folder),
        });
        let cause = match place.filter(|place| copy_to(&self.database, place).is_ok()) {
            Some(place) => format!("{cause}; what could be read is in {}", place.display()),
            None => cause.into(),
        };
        self.lost = Some(cause.clone());
        StoreError::Lost(cause)
    }
}

/// Writes all of `database` to a new file, which is on disk afterwards or else does not exist.
fn copy_to(database: &Connection, file: &Path) -> Result<()> {
    remove_if_there(file)?;
    let copy = || {
        // Bound as bytes, since a path need not be text.
        let name = file.as_os_str().as_encoded_bytes();
        database.execute("VACUUM INTO CAST(? AS TEXT)", [name])?;
        Ok(File::open(file)?.sync_all()?)
    };
    copy().inspect_err(|_| drop(fs::remove_file(file)))
}

/// The system service may not make its own state folder. It leaves the database in its runtime
/// folder for the next daemon, for which systemd makes the state folder again.
fn rescue_place(folder: &Path) -> Option<PathBuf> {
    (folder == Path::new(paths::SYSTEM_STATE))
        .then(|| Path::new(paths::SYSTEM_WORKERS).join(RESCUED_FILE))
}

/// Takes over the database that the daemon before left in [`rescue_place`].
pub fn take_rescued(folder: &Path) -> Result<()> {
    let Some(rescued) = rescue_place(folder).filter(|place| place.exists()) else {
        return Ok(());
    };
    let (main, unfinished) = (folder.join(DATABASE_FILE), folder.join(UNFINISHED_FILE));
    let place = match main.exists() {
        true => set_aside::place_for(folder, &rescued)?,
        false => main,
    };
    fs::copy(&rescued, &unfinished)?;
    File::open(&unfinished)?.sync_all()?;
    fs::rename(unfinished, &place)?;
    File::open(folder)?.sync_all()?;
    tracing::warn!(
        "the state folder was removed under the daemon before, whose database is now {}",
        place.display()
    );
    Ok(fs::remove_file(rescued)?)
}
