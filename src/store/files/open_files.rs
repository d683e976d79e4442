//! The files that a running daemon holds open, and whether the state folder still shows them.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode};

use super::acknowledged::{Commits, LastIds, Mark};
use super::inspection::{self, check, open_to_read};
use super::opening;
use super::sqlite_files::{Header, SqlitePaths};
use crate::store::{Result, StoreError};
use crate::sys::paths::{LOCK_FILE, MARK_FILE};

/// What tells one file from another, and one state of a file from the next.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: (u64, u64),
    contents: (u64, i64, i64),
}

impl Stamp {
    fn of(file: io::Result<Metadata>) -> Option<Self> {
        file.ok().map(|file| Self {
            inode: (file.dev(), file.ino()),
            contents: (file.len(), file.mtime(), file.mtime_nsec()),
        })
    }
}

/// Those of the main file, the log and the log's index.
type Stamps = [Option<Stamp>; 3];

fn stamps(paths: &SqlitePaths) -> Stamps {
    [&paths.main, &paths.log, &paths.log_index].map(|path| Stamp::of(path.metadata()))
}

fn inodes(stamps: Stamps) -> [Option<(u64, u64)>; 3] {
    stamps.map(|stamp| Some(stamp?.inode))
}

fn is_at(file: &File, path: &Path) -> bool {
    let inode = |file| Some(Stamp::of(file)?.inode);
    inode(file.metadata()) == inode(path.metadata())
}

/// What another program has done to the database's files.
#[derive(Debug, PartialEq, Eq)]
pub enum Interference {
    None,
    /// It has written through SQLite, so the files are sound but a row may not be.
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
    mark: File,
    pub commits: Commits,
    checkpointed: Option<Commits>,
    /// As this daemon's own last write left the files.
    stamps: Stamps,
    /// How many rows this daemon had changed by then.
    changes: u64,
    /// SQLite's number that changes when another connection writes.
    data_version: i64,
}

impl OpenFiles {
    pub fn new(
        folder: &Path,
        database: &Connection,
        lock: File,
        checkpointed: Option<Commits>,
    ) -> Result<Self> {
        let paths = SqlitePaths::of(folder);
        Ok(Self {
            folder: folder.into(),
            main: File::open(&paths.main)?,
            lock,
            mark: Mark::open_file(folder)?,
            commits: inspection::commits(database)?,
            checkpointed,
            data_version: data_version(database)?,
            stamps: stamps(&paths),
            changes: database.total_changes(),
            paths,
        })
    }

    /// Takes note of this daemon's own writes. False if they went to files that are gone.
    pub fn note_writes(&mut self, database: &Connection) -> bool {
        self.changes = database.total_changes();
        let now = stamps(&self.paths);
        if inodes(now) != inodes(self.stamps) {
            return false;
        }
        self.stamps = now;
        // SQLite syncs the main file only after a whole checkpoint, which leaves the counts equal.
        if Header::read(&self.main).is_some_and(|header| header.commits == self.commits) {
            self.checkpointed = Some(self.commits);
        }
        true
    }

    fn mark_with(&self, ids: &LastIds) -> Mark {
        Mark {
            commits: Some(self.commits),
            checkpointed: self.checkpointed,
            ids: ids.clone(),
        }
    }

    pub fn write_mark(&self, ids: &LastIds) -> io::Result<()> {
        self.mark_with(ids).write(&self.mark)
    }

    pub fn sync_mark(&self, ids: &LastIds) -> io::Result<()> {
        self.mark_with(ids).write_and_sync(&self.mark)
    }

    pub fn has_lock(&self) -> bool {
        is_at(&self.lock, &self.folder.join(LOCK_FILE))
    }

    pub fn has_mark(&self) -> bool {
        is_at(&self.mark, &self.folder.join(MARK_FILE))
    }

    pub fn has_main(&self) -> bool {
        is_at(&self.main, &self.paths.main)
    }

    pub fn remake_lock(&mut self) -> Result<()> {
        if !self.has_lock() {
            self.lock = opening::lock(&self.folder)?;
        }
        Ok(())
    }

    pub fn remake_mark(&mut self, ids: &LastIds) -> io::Result<()> {
        if !self.has_mark() {
            self.mark = Mark::open_file(&self.folder)?;
            self.sync_mark(ids)?;
        }
        Ok(())
    }

    /// Costs three `stat` calls unless a file has changed. Must be called outside a transaction.
    pub fn interference(&mut self, database: &Connection) -> Result<Interference> {
        // A row can be set aside between two transactions.
        if self.changes != database.total_changes() {
            self.note_writes(database);
        }
        let now = stamps(&self.paths);
        if now[..2] == self.stamps[..2] && inodes(now) == inodes(self.stamps) {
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
        if inodes(now) != inodes(self.stamps) {
            return Ok(Interference::Removed);
        }
        // With the write lock, another program's commit is either whole or has not begun.
        match database.execute_batch("BEGIN IMMEDIATE") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                return Err(error.into());
            }
            Err(_) => return Ok(Interference::Removed),
            Ok(()) => {}
        }
        let (now, version) = (stamps(&self.paths), data_version(database));
        database.execute_batch("ROLLBACK")?;
        let is_edited = version
            .as_ref()
            .is_ok_and(|version| *version != self.data_version);
        let is_log_sound = is_edited || now[1] == self.stamps[1];
        if !is_log_sound || (now[0] != self.stamps[0] && !self.is_main_sound()?) {
            return Ok(Interference::Removed);
        }
        (self.stamps, self.data_version) = (now, version?);
        Ok(match is_edited {
            true => Interference::Edited,
            false => Interference::None,
        })
    }

    /// Looks with a new connection, since the daemon's own has pages in memory.
    fn is_main_sound(&self) -> Result<bool> {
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
