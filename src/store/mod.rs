//! The daemon's stored state: one SQLite database, and a transcript file for each card. This file
//! holds the `Store` type, its transactions and the helpers that run queries.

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
    /// `None` for a store in memory, which keeps no transcripts. This field holds the state
    /// folder's lock, so it comes after `database` and is dropped last.
    files: Option<OpenFiles>,
    /// The connection's count of changed rows when the open transaction began, if one is open.
    changes_at_begin: Option<u64>,
    last_ids: RefCell<LastIds>,
    /// Whether the `holds-waits` file should exist.
    holds_waits: Cell<bool>,
    /// Whether there may be set-aside rows that the engine has not yet taken.
    may_have_set_aside_notes: Cell<bool>,
    /// The rows that the open transaction has set aside. A rollback brings them back.
    uncommitted_set_aside: RefCell<Vec<RowId>>,
    scan: Option<repair::scan::Scan>,
    /// Why the files can no longer be used. Once this is set, every query fails.
    fatal_error: Option<String>,
}

impl Store {
    fn new(database: Connection, files: Option<OpenFiles>) -> Self {
        Self {
            database,
            files,
            changes_at_begin: None,
            last_ids: RefCell::default(),
            holds_waits: Cell::new(false),
            may_have_set_aside_notes: Cell::new(true),
            uncommitted_set_aside: RefCell::default(),
            scan: None,
            fatal_error: None,
        }
    }

    pub fn folder(&self) -> Option<&Path> {
        Some(&self.files.as_ref()?.folder)
    }

    /// Begins a transaction. A transaction that writes nothing costs no sync.
    pub fn begin(&mut self) -> Result<()> {
        self.check_files()?;
        self.finish_scan_if_done();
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
        if !files.record_own_writes(&self.database) {
            return self.check_files();
        }
        // The changes are stored, and an `acknowledged` file that lags behind does no harm.
        if let Err(error) = files.write_acknowledged(self.last_ids.get_mut()) {
            tracing::warn!("cannot note a commit beside the database: {error}");
        }
        Ok(())
    }

    pub fn roll_back(&mut self) {
        // A rollback fails only if SQLite has already rolled back.
        let _ = self.database.execute_batch("ROLLBACK");
        if let (Some(_), Some(files)) = (self.changes_at_begin.take(), &mut self.files) {
            files.record_own_writes(&self.database);
        }
        // The rollback has restored the unreadable rows. Set them aside again, since one of them
        // may have failed this transaction and must not fail the next.
        let rows = self.uncommitted_set_aside.take();
        self.set_aside_if_unreadable(&rows);
        self.may_have_set_aside_notes.set(true);
    }

    /// Marks the start of an API call, so that its writes can be undone without the rest of the
    /// transaction.
    pub fn begin_call(&self) -> Result<()> {
        self.execute("SAVEPOINT call", [])
    }

    pub fn end_call(&self, keeps_changes: bool) -> Result<()> {
        if keeps_changes {
            return self.execute("RELEASE call", []);
        }
        self.execute("ROLLBACK TO call", [])?;
        self.execute("RELEASE call", [])?;
        // The rollback has restored any unreadable rows that the call set aside.
        let rows = self.uncommitted_set_aside.take();
        self.set_aside_if_unreadable(&rows);
        self.uncommitted_set_aside.borrow_mut().extend(rows);
        Ok(())
    }

    fn check_usable(&self) -> Result<()> {
        (self.fatal_error.clone()).map_or(Ok(()), |cause| Err(StoreError::Lost(cause)))
    }

    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.check_usable()?;
        Ok(self.database.prepare_cached(sql)?)
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.prepare(sql)?.execute(parameters)?;
        Ok(())
    }

    /// Saves `body` as JSON in the table of single records.
    fn save_meta(&self, key: &str, body: &impl Serialize) -> Result<()> {
        self.execute("REPLACE INTO meta VALUES (?, ?)", (key, json(body)?))
    }

    /// The first column of the first row. `None` if there is no row, or the column is NULL.
    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let mut statement = self.prepare(sql)?;
        let row = statement.query_row(parameters, |row| row.get::<_, Option<T>>(0));
        Ok(row.optional()?.flatten())
    }

    /// The number that `sql` selects, or zero for NULL.
    fn count(&self, sql: &str, parameters: impl Params) -> Result<usize> {
        Ok(self.value(sql, parameters)?.unwrap_or(0))
    }

    fn exists(&self, sql: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.prepare(sql)?.exists(parameters)?)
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

fn json(parse_body: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(parse_body)?)
}

/// The JSON of a value's stored record.
fn encode(value: &impl HasRecord) -> Result<String> {
    json(&value.to_record())
}
