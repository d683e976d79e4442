//! All that the daemon remembers: one SQLite database, and a transcript file for each card.

mod error;
pub mod files;
pub mod format;
pub mod repair;
pub mod tables;

use std::cell::{Cell, RefCell};
use std::path::Path;

use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Row};

use serde::Serialize;

pub use error::{Result, StoreError};
use files::acknowledged::LastIds;
pub use files::backup::back_up;
use files::open_files::OpenFiles;
use files::sqlite_files::COMMITS_PRAGMA;
pub use format::FORMAT;
use format::HasRecord;
use repair::records::RowId;
pub use repair::unreadable::{SetAside, Unreadable};
pub use tables::cards::{Listing, StoredCard};
pub use tables::notifications::Queued;

pub struct Store {
    database: Connection,
    /// `None` in memory, where transcripts are not kept. It has the lock, so it is dropped after
    /// the database.
    files: Option<OpenFiles>,
    /// While a transaction is open: how many rows the connection had changed before it.
    changes_at_begin: Option<u64>,
    last_ids: RefCell<LastIds>,
    holds_waits: Cell<bool>,
    /// Whether a row may have been set aside that nobody has been told of.
    has_unreported: Cell<bool>,
    uncommitted_set_aside: RefCell<Vec<RowId>>,
    scan: Option<repair::scan::Scan>,
    /// Why the files cannot be used any more.
    lost: Option<String>,
}

impl Store {
    fn with(database: Connection, files: Option<OpenFiles>) -> Self {
        Self {
            database,
            files,
            changes_at_begin: None,
            last_ids: RefCell::default(),
            holds_waits: Cell::new(false),
            has_unreported: Cell::new(true),
            uncommitted_set_aside: RefCell::default(),
            scan: None,
            lost: None,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        Some(&self.files.as_ref()?.folder)
    }

    /// A transaction that writes nothing costs no sync.
    pub fn begin(&mut self) -> Result<()> {
        self.check_files()?;
        self.finish_scan_if_over();
        self.execute("BEGIN", [])?;
        self.changes_at_begin = Some(self.database.total_changes());
        Ok(())
    }

    /// Succeeds only once the changes are in files that the next start would open.
    pub fn commit(&mut self) -> Result<()> {
        match self.changes_at_begin == Some(self.database.total_changes()) {
            true => self.execute("COMMIT", [])?,
            false => self.commit_and_count()?,
        }
        self.changes_at_begin = None;
        self.uncommitted_set_aside.get_mut().clear();
        Ok(())
    }

    fn commit_and_count(&mut self) -> Result<()> {
        let Some(files) = &mut self.files else {
            return self.execute("COMMIT", []);
        };
        let commits = files.commits.next();
        (self.database)
            .execute_batch(&format!("PRAGMA {COMMITS_PRAGMA} = {}; COMMIT", commits.0))?;
        files.commits = commits;
        if !files.note_writes(&self.database) {
            return self.check_files();
        }
        // A mark that stays behind does no harm, and the changes are stored.
        if let Err(error) = files.write_mark(self.last_ids.get_mut()) {
            tracing::warn!("cannot note a commit beside the database: {error}");
        }
        Ok(())
    }

    pub fn roll_back(&mut self) {
        // This fails only where SQLite has rolled back by itself.
        let _ = self.database.execute_batch("ROLLBACK");
        if let (Some(_), Some(files)) = (self.changes_at_begin.take(), &mut self.files) {
            files.note_writes(&self.database);
        }
        // A row may be why the transaction failed, and must not fail the next one too.
        let rows = self.uncommitted_set_aside.take();
        self.check_rows(&rows);
        self.has_unreported.set(true);
    }

    /// Marks the start of a call, so that its writes can be undone by themselves.
    pub fn begin_call(&self) -> Result<()> {
        self.execute("SAVEPOINT call", [])
    }

    pub fn end_call(&self, keeps_changes: bool) -> Result<()> {
        if keeps_changes {
            return self.execute("RELEASE call", []);
        }
        self.execute("ROLLBACK TO call", [])?;
        self.execute("RELEASE call", [])?;
        // A row that the call has set aside is back, and is still unreadable.
        let rows = self.uncommitted_set_aside.take();
        self.check_rows(&rows);
        self.uncommitted_set_aside.borrow_mut().extend(rows);
        Ok(())
    }

    fn check_not_lost(&self) -> Result<()> {
        (self.lost.clone()).map_or(Ok(()), |cause| Err(StoreError::Lost(cause)))
    }

    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.check_not_lost()?;
        Ok(self.database.prepare_cached(sql)?)
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.prepare(sql)?.execute(parameters)?;
        Ok(())
    }

    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let mut statement = self.prepare(sql)?;
        let row = statement.query_row(parameters, |row| row.get::<_, Option<T>>(0));
        Ok(row.optional()?.flatten())
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.prepare(sql)?;
        statement.query_and_then(parameters, read)?.collect()
    }
}

fn json(document: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(document)?)
}

/// The JSON of a value's stored record.
fn encode(value: &impl HasRecord) -> Result<String> {
    json(&value.to_record())
}
