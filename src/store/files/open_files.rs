//! The files that a running daemon holds open, and the checks of whether another program has
//! changed, replaced or deleted them.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode};

use super::acknowledged::{Acknowledged, CommitCount, LastIds};
use super::sqlite_files::{Header, SqlitePaths, check, commit_count, open_to_read};
use crate::store::error::{Result, StoreError};
use crate::sys::paths::{ACKNOWLEDGED_FILE, LOCK_FILE};

/// The metadata that shows whether a file has been replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fingerprint {
    /// The device and inode numbers.
    inode: (u64, u64),
    /// The length, and the modification time in seconds and nanoseconds.
    contents: (u64, i64, i64),
}

impl Fingerprint {
    fn of(file: io::Result<Metadata>) -> Option<Self> {
        file.ok().map(|file| Self {
            inode: (file.dev(), file.ino()),
            contents: (file.len(), file.mtime(), file.mtime_nsec()),
        })
    }
}

/// The fingerprints of the main file, the log and the log's index, in that order.
type Fingerprints = [Option<Fingerprint>; 3];

fn fingerprints(paths: &SqlitePaths) -> Fingerprints {
    [&paths.main, &paths.log, &paths.log_index].map(|path| Fingerprint::of(path.metadata()))
}

fn inodes(fingerprints: Fingerprints) -> [Option<(u64, u64)>; 3] {
    fingerprints.map(|stamp| Some(stamp?.inode))
}

fn is_same_file(file: &File, path: &Path) -> bool {
    let inode = |file| Some(Fingerprint::of(file)?.inode);
    inode(file.metadata()) == inode(path.metadata())
}

/// A change that another program has made to the database's files.
#[derive(Debug, PartialEq, Eq)]
pub enum Interference {
    None,
    /// The program wrote through SQLite, so the files are intact but a row may be unreadable.
    Edited,
    /// The files no longer hold the state, but the open connection may.
    Removed,
    /// Another database was copied into the main file. The connection would read a mix of the two.
    Overwritten,
}

pub struct OpenFiles {
    pub folder: PathBuf,
    paths: SqlitePaths,
    /// Closing any descriptor of the main file drops SQLite's locks on it, so this one stays open.
    main: File,
    pub lock: File,
    acknowledged_file: File,
    pub commits: CommitCount,
    checkpointed: Option<CommitCount>,
    /// The fingerprints after this daemon's last write.
    fingerprints: Fingerprints,
    /// The connection's count of changed rows after that write.
    changes: u64,
    /// SQLite's `data_version`, which changes when another connection writes.
    data_version: i64,
}

impl OpenFiles {
    pub fn new(
        folder: &Path,
        database: &Connection,
        lock: File,
        checkpointed: Option<CommitCount>,
    ) -> Result<Self> {
        let paths = SqlitePaths::of(folder);
        Ok(Self {
            folder: folder.into(),
            main: File::open(&paths.main)?,
            lock,
            acknowledged_file: Acknowledged::open_file(folder)?,
            commits: commit_count(database)?,
            checkpointed,
            data_version: data_version(database)?,
            fingerprints: fingerprints(&paths),
            changes: database.total_changes(),
            paths,
        })
    }

    /// Updates the fingerprints after this daemon's own writes. Returns false if the writes went to
    /// files that have been deleted or replaced.
    pub fn record_own_writes(&mut self, database: &Connection) -> bool {
        self.changes = database.total_changes();
        let now = fingerprints(&self.paths);
        if inodes(now) != inodes(self.fingerprints) {
            return false;
        }
        self.fingerprints = now;
        // SQLite syncs the main file only after a whole checkpoint, which leaves the counts equal.
        if Header::read(&self.main).is_some_and(|header| header.commits == self.commits) {
            self.checkpointed = Some(self.commits);
        }
        true
    }

    fn acknowledged(&self, ids: &LastIds) -> Acknowledged {
        Acknowledged {
            commits: Some(self.commits),
            checkpointed: self.checkpointed,
            ids: ids.clone(),
        }
    }

    pub fn write_acknowledged(&self, ids: &LastIds) -> io::Result<()> {
        self.acknowledged(ids).write(&self.acknowledged_file)
    }

    pub fn sync_acknowledged(&self, ids: &LastIds) -> io::Result<()> {
        self.acknowledged(ids)
            .write_and_sync(&self.acknowledged_file)
    }

    pub fn has_lock_file(&self) -> bool {
        is_same_file(&self.lock, &self.folder.join(LOCK_FILE))
    }

    pub fn has_acknowledged_file(&self) -> bool {
        is_same_file(
            &self.acknowledged_file,
            &self.folder.join(ACKNOWLEDGED_FILE),
        )
    }

    pub fn has_main_file(&self) -> bool {
        is_same_file(&self.main, &self.paths.main)
    }

    pub fn recreate_lock_file(&mut self) -> Result<()> {
        if !self.has_lock_file() {
            self.lock = lock(&self.folder)?;
        }
        Ok(())
    }

    pub fn recreate_acknowledged_file(&mut self, ids: &LastIds) -> io::Result<()> {
        if !self.has_acknowledged_file() {
            self.acknowledged_file = Acknowledged::open_file(&self.folder)?;
            self.sync_acknowledged(ids)?;
        }
        Ok(())
    }

    /// Finds out what other programs have done to the files. This costs three `stat` calls unless a
    /// file has changed, and must be called outside a transaction.
    pub fn interference(&mut self, database: &Connection) -> Result<Interference> {
        // The daemon also writes between transactions, when it sets a row aside.
        if self.changes != database.total_changes() {
            self.record_own_writes(database);
        }
        let now = fingerprints(&self.paths);
        if now[..2] == self.fingerprints[..2] && inodes(now) == inodes(self.fingerprints) {
            return Ok(Interference::None);
        }
        let is_other_database = |header: Header| {
            !header.uses_log
                || header.commits.behind(self.checkpointed).is_some()
                || self.commits.behind(Some(header.commits)).is_some()
        };
        if Header::read(&self.main).is_some_and(is_other_database) {
            return Ok(Interference::Overwritten);
        }
        if inodes(now) != inodes(self.fingerprints) {
            return Ok(Interference::Removed);
        }
        // Take the write lock, so that no other program is in the middle of a commit.
        match database.execute_batch("BEGIN IMMEDIATE") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                return Err(error.into());
            }
            Err(_) => return Ok(Interference::Removed),
            Ok(()) => {}
        }
        let (now, version) = (fingerprints(&self.paths), data_version(database));
        database.execute_batch("ROLLBACK")?;
        let is_edited = version
            .as_ref()
            .is_ok_and(|version| *version != self.data_version);
        let is_log_intact = is_edited || now[1] == self.fingerprints[1];
        if !is_log_intact || (now[0] != self.fingerprints[0] && !self.is_main_intact()?) {
            return Ok(Interference::Removed);
        }
        (self.fingerprints, self.data_version) = (now, version?);
        Ok(match is_edited {
            true => Interference::Edited,
            false => Interference::None,
        })
    }

    /// Checks the file through a new connection, since the daemon's own has pages cached.
    fn is_main_intact(&self) -> Result<bool> {
        if Header::read(&self.main).is_none() {
            return Ok(false);
        }
        match open_to_read(&self.paths.main, true).and_then(|fresh| check(&fresh, "quick_check")) {
            Err(StoreError::Damaged(_)) => Ok(false),
            checked => checked.map(|()| true),
        }
    }
}

fn data_version(database: &Connection) -> Result<i64> {
    Ok(database.pragma_query_value(None, "data_version", |row| row.get(0))?)
}

/// Locks the state folder against other daemons, until the returned file is closed.
pub fn lock(folder: &Path) -> Result<File> {
    let lock = File::create(folder.join(LOCK_FILE))?;
    lock.try_lock().map_err(|error| match error {
        fs::TryLockError::WouldBlock => StoreError::InUse,
        fs::TryLockError::Error(error) => error.into(),
    })?;
    Ok(lock)
}
