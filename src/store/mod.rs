//! All that the daemon remembers: one SQLite database, and a transcript file for each card.

mod accounts;
mod backup;
mod cards;
mod events;
mod notifications;
mod projects;
mod room;
mod transcripts;
mod waits;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::ids::Counters;
use crate::sys::paths::DATABASE_FILE;
pub use backup::back_up;
pub use cards::Listing;
pub use notifications::{Outgoing, Queued};

/// A released migration is never edited: a change of format is a new entry.
const MIGRATIONS: &[M] = &[M::up(include_str!("migrations/1.sql"))];
pub const FORMAT: usize = MIGRATIONS.len();

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(rusqlite::Error),
    #[error(transparent)]
    Migration(#[from] rusqlite_migration::Error),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("the database is damaged ({0}). Move it aside, and restore a backup or start anew")]
    Damaged(String),
    #[error("a stored record names a {0} that is missing")]
    Missing(&'static str),
    #[error("a newer release of Stib wrote it (format {0}). Install that release again")]
    Newer(usize),
    #[error("another stibd is using it. Stop that one, or give this one its own --state-dir")]
    InUse,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Database(error),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a record cannot be read: {error}"))
    }
}

impl From<StoreError> for io::Error {
    /// `InvalidData` stands for what another try cannot mend.
    fn from(error: StoreError) -> Self {
        let kind = match error {
            StoreError::Newer(_) | StoreError::Damaged(_) => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

pub struct Store {
    database: Connection,
    /// `None` in memory, where transcripts are not kept.
    folder: Option<PathBuf>,
    _lock: Option<File>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            std::fs::TryLockError::WouldBlock => StoreError::InUse,
            std::fs::TryLockError::Error(error) => error.into(),
        })?;
        let database = Connection::open(folder.join(DATABASE_FILE))?;
        std::fs::create_dir_all(folder.join(transcripts::FOLDER))?;
        let store = Self::prepare(database, Some(folder.into()), Some(lock))?;
        store.unpack_backup(folder)?;
        Ok(store)
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?, None, None)
    }

    fn prepare(
        mut database: Connection,
        folder: Option<PathBuf>,
        lock: Option<File>,
    ) -> Result<Self> {
        // Closing would fold the log into a file that is refused.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        check(&database)?;
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        database.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
             PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY;
             PRAGMA journal_size_limit = 8388608;",
        )?;
        database.set_prepared_statement_cache_capacity(96);
        Migrations::from_slice(MIGRATIONS).to_latest(&mut database)?;
        Ok(Self {
            database,
            folder,
            _lock: lock,
        })
    }

    /// A transaction that writes nothing costs no sync.
    pub fn begin(&self) -> Result<()> {
        self.execute("BEGIN", [])
    }

    pub fn commit(&self) -> Result<()> {
        self.execute("COMMIT", [])
    }

    pub fn roll_back(&self) {
        // This fails only where SQLite has rolled back by itself.
        let _ = self.execute("ROLLBACK", []);
    }

    pub fn counters(&self) -> Result<Counters> {
        let stored = self.document("SELECT body FROM meta WHERE key = 'counters'", [])?;
        Ok(stored.unwrap_or_default())
    }

    pub fn save_counters(&self, counters: &Counters) -> Result<()> {
        self.execute(
            "REPLACE INTO meta VALUES ('counters', ?)",
            [json(counters)?],
        )
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.database.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }

    fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        let mut statement = self.database.prepare_cached(sql)?;
        let row = statement.query_row(parameters, |row| row.get::<_, Option<T>>(0));
        Ok(row.optional()?.flatten())
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.database.prepare_cached(sql)?;
        statement.query_and_then(parameters, read)?.collect()
    }

    fn documents<T: DeserializeOwned>(&self, sql: &str, parameters: impl Params) -> Result<Vec<T>> {
        self.rows(sql, parameters, document)
    }

    fn document<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: impl Params,
    ) -> Result<Option<T>> {
        Ok(self.documents(sql, parameters)?.pop())
    }
}

fn check(database: &Connection) -> Result<()> {
    let format: usize = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        return Err(StoreError::Newer(format));
    }
    let verdict: String = database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    match verdict.as_str() {
        "ok" => Ok(()),
        _ => Err(StoreError::Damaged(verdict.replace('\n', " "))),
    }
}

/// The JSON record in a row's first column.
fn document<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let text = row.get_ref(0)?.as_str().map_err(rusqlite::Error::from)?;
    Ok(serde_json::from_str(text)?)
}

fn json(record: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(record)?)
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
