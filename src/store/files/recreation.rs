//! Recreating files that are deleted from the state folder, or replaced in it, while the daemon
//! runs. The open connection can still read a deleted database, so it can write a new copy.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::open_files::{Interference, OpenFiles};
use super::opening::{connect, skip_checkpoint_on_close};
use super::sqlite_files::{SqlitePaths, check, commit_count};
use super::transcripts;
use crate::store::repair::set_aside;
use crate::store::{Result, Store, StoreError};
use crate::sys::paths::{self, ACKNOWLEDGED_FILE, DATABASE_FILE, LOCK_FILE};
use crate::sys::remove_if_exists;

/// The name of the new database until it is complete.
const UNFINISHED_FILE: &str = "rewritten.db";
const RESCUED_FILE: &str = "rescued.db";

impl Store {
    /// The files whose removal the next transaction would notice and undo.
    pub fn guarded_files(&self) -> Vec<PathBuf> {
        let of = |folder: &Path| {
            let sqlite = SqlitePaths::of(folder);
            let others =
                [LOCK_FILE, ACKNOWLEDGED_FILE, transcripts::FOLDER].map(|name| folder.join(name));
            [[sqlite.main, sqlite.log, sqlite.log_index], others].concat()
        };
        self.folder().map(of).unwrap_or_default()
    }

    /// Recreates any missing file, so that the next write goes to the state folder.
    pub(crate) fn check_files(&mut self) -> Result<()> {
        self.check_usable()?;
        let Some(files) = &mut self.files else {
            return Ok(());
        };
        let interference = files.interference(&self.database)?;
        let folder = files.folder.clone();
        let has_other_files = files.has_lock_file() && files.has_acknowledged_file();
        match interference {
            Interference::Overwritten => {
                return Err(self.give_up("another database was copied over stib.db"));
            }
            Interference::Edited => self.start_scan(),
            Interference::Removed | Interference::None => {}
        }
        if interference != Interference::Removed
            && has_other_files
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
        match files.recreate_lock_file() {
            Err(StoreError::InUse) => {
                return Err(self.give_up("another stibd has taken the state folder"));
            }
            locked => locked?,
        }
        // More may have been removed while `recreate_folder` waited.
        if files.interference(&self.database)? == Interference::Removed {
            self.recreate_database(&folder)?;
        }
        // The transaction does not need these files, so a failure such as a full disk is ignored.
        let ids = self.last_ids.borrow();
        let _ = self
            .files
            .as_mut()
            .map(|files| files.recreate_acknowledged_file(&ids));
        let _ = fs::create_dir(folder.join(transcripts::FOLDER));
        if self.lacks_waits_marker() {
            let _ = self.update_waits_marker(true);
        }
        Ok(())
    }

    fn recreate_database(&mut self, folder: &Path) -> Result<()> {
        let Some(files) = &self.files else {
            return Ok(());
        };
        let is_intact = check(&self.database, "integrity_check").is_ok()
            && commit_count(&self.database).ok() == Some(files.commits);
        if !is_intact {
            return Err(self.give_up("a part of stib.db or stib.db-wal was destroyed"));
        }
        let (main, unfinished) = (folder.join(DATABASE_FILE), folder.join(UNFINISHED_FILE));
        copy_to(&self.database, &unfinished)?;
        if !files.has_main_file() && main.exists() {
            let path = set_aside::unused_path(folder, &main)?;
            fs::rename(&main, &path)?;
            tracing::warn!(
                "another file was put in the place of stib.db, and is now {}. To restore a backup, stop the daemon first",
                path.display()
            );
        }
        // After a crash from here on, the new file's header tells the next daemon that the old log
        // does not belong to it.
        fs::rename(&unfinished, &main)?;
        File::open(folder)?.sync_all()?;
        skip_checkpoint_on_close(&self.database);
        let paths = SqlitePaths::of(folder);
        remove_if_exists(&paths.log)?;
        remove_if_exists(&paths.log_index)?;

        let database = connect(Connection::open(main)?)?;
        let (lock, commits) = (files.lock.try_clone()?, files.commits);
        let files = OpenFiles::new(folder, &database, lock, Some(commits))?;
        self.database = database;
        self.files
            .insert(files)
            .sync_acknowledged(&self.last_ids.borrow())?;
        tracing::warn!(
            "the database's files were removed or replaced, and have been written again"
        );
        Ok(())
    }

    /// Saves what can still be read, if there is a place for it, and makes all further queries
    /// fail.
    fn give_up(&mut self, cause: &str) -> StoreError {
        skip_checkpoint_on_close(&self.database);
        let path = self.folder().and_then(|folder| match folder.exists() {
            true => set_aside::unused_path(folder, Path::new(RESCUED_FILE)).ok(),
            false => rescue_path(folder),
        });
        let cause = match path.filter(|path| copy_to(&self.database, path).is_ok()) {
            Some(path) => format!("{cause}; what could be read is in {}", path.display()),
            None => cause.into(),
        };
        self.fatal_error = Some(cause.clone());
        StoreError::Lost(cause)
    }
}

/// Copies `database` to a new file and syncs it. On failure, no file is left.
fn copy_to(database: &Connection, file: &Path) -> Result<()> {
    remove_if_exists(file)?;
    let copy = || {
        // The path is bound as bytes, since it need not be UTF-8.
        let name = file.as_os_str().as_encoded_bytes();
        database.execute("VACUUM INTO CAST(? AS TEXT)", [name])?;
        Ok(File::open(file)?.sync_all()?)
    };
    copy().inspect_err(|_| drop(fs::remove_file(file)))
}

/// Where the system service saves its database when its state folder is gone. It has no permission
/// to recreate that folder, so it uses its runtime folder. systemd recreates the state folder for
/// the next daemon.
fn rescue_path(folder: &Path) -> Option<PathBuf> {
    (folder == Path::new(paths::SYSTEM_STATE))
        .then(|| Path::new(paths::SYSTEM_WORKERS).join(RESCUED_FILE))
}

/// Moves a database that the previous daemon left at [`rescue_path`] into the state folder.
pub fn import_rescued_database(folder: &Path) -> Result<()> {
    let Some(rescued) = rescue_path(folder).filter(|path| path.exists()) else {
        return Ok(());
    };
    let (main, unfinished) = (folder.join(DATABASE_FILE), folder.join(UNFINISHED_FILE));
    let path = match main.exists() {
        true => set_aside::unused_path(folder, &rescued)?,
        false => main,
    };
    fs::copy(&rescued, &unfinished)?;
    File::open(&unfinished)?.sync_all()?;
    fs::rename(unfinished, &path)?;
    File::open(folder)?.sync_all()?;
    tracing::warn!(
        "the state folder was removed under the daemon before, whose database is now {}",
        path.display()
    );
    Ok(fs::remove_file(rescued)?)
}
