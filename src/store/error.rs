//! Why the store failed, and what to do about it.

use std::io;
use std::path::PathBuf;

use rusqlite::ErrorCode;

const FREE_SPACE: &str = "Free some space on the disk of the daemon's state folder, and try again";
const CHECK_PERMISSIONS: &str =
    "Check that the daemon's user may write to its state folder and to the files in it";
const CHECK_DISK: &str = "Check the disk of the daemon's state folder, and try again";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}. {advice}", advice = database_advice(.0))]
    Database(rusqlite::Error),
    #[error("the database cannot be brought to this release's format: {0}")]
    Migration(rusqlite_migration::Error),
    #[error("{0}. {advice}", advice = file_advice(.0))]
    File(#[from] io::Error),
    #[error(
        "the database is damaged ({0}). With the daemon stopped, restore a backup as stib.db, or \
         move the whole state folder aside to start anew"
    )]
    Damaged(String),
    #[error(
        "{cause}, so changes that Stib has acknowledged are missing. The files are left as they \
         are. Put the right ones back, or restore a backup as stib.db. To go on with what is \
         left, run `touch {}` and start again",
        shlex::try_quote(&.consent_file.to_string_lossy()).unwrap_or_default()
    )]
    Incomplete {
        cause: String,
        consent_file: PathBuf,
    },
    #[error("the daemon's user may not read and write {}. Give it to that user with chown", .0.display())]
    NotOwned(PathBuf),
    /// The files can no longer be written. Reads then fail too, so that the daemon exits.
    #[error("{0}. This daemon ends, and the next one checks what is left")]
    Lost(String),
    #[error("a stored record cannot be read ({0}). Restore a backup if this goes on")]
    Unreadable(String),
    #[error("a stored record names a {0} that is missing. Restore a backup if this goes on")]
    Missing(&'static str),
    #[error("a call was refused with {0} after it had changed a card, which is a bug")]
    RefusedTooLate(&'static str),
    #[error("a newer release of Stib wrote it (format {0}). Install that release again")]
    Newer(usize),
    #[error("another stibd is using it. Stop that one, or give this one its own --state-dir")]
    InUse,
}

pub type Result<T> = std::result::Result<T, StoreError>;

fn database_advice(error: &rusqlite::Error) -> &'static str {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => FREE_SPACE,
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            CHECK_PERMISSIONS
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "Another program is writing to stib.db. Close it, and try again"
        }
        Some(ErrorCode::SystemIoFailure) => {
            "Check the disk of the daemon's state folder, its free space and its quota, and try again"
        }
        Some(ErrorCode::OutOfMemory) => "Free some memory, and try again",
        _ => "Try again, and restart the daemon if this goes on",
    }
}

fn file_advice(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => FREE_SPACE,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => CHECK_PERMISSIONS,
        io::ErrorKind::AlreadyExists
        | io::ErrorKind::IsADirectory
        | io::ErrorKind::NotADirectory => "Move what is in the way out of the state folder",
        _ => CHECK_DISK,
    }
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

impl From<rusqlite_migration::Error> for StoreError {
    fn from(error: rusqlite_migration::Error) -> Self {
        match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            other => Self::Migration(other),
        }
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<StoreError> for io::Error {
    /// An error that a retry cannot fix gets the kind `InvalidData`.
    fn from(error: StoreError) -> Self {
        let kind = match error {
            StoreError::Newer(_)
            | StoreError::Damaged(_)
            | StoreError::Incomplete { .. }
            | StoreError::NotOwned(_)
            | StoreError::Unreadable(_) => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::ffi;

    use super::*;

    #[test]
    fn only_a_lack_of_space_is_blamed_on_space() {
        let sqlite =
            |code| StoreError::from(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None));
        let file = |kind| StoreError::from(io::Error::from(kind));
        for (error, advice) in [
            (sqlite(ffi::SQLITE_FULL), "Free some space"),
            (file(io::ErrorKind::QuotaExceeded), "Free some space"),
            (sqlite(ffi::SQLITE_READONLY), "may write"),
            (file(io::ErrorKind::PermissionDenied), "may write"),
            (sqlite(ffi::SQLITE_BUSY), "Another program"),
            (sqlite(ffi::SQLITE_CORRUPT), "restore a backup"),
        ] {
            let words = error.to_string();
            assert!(words.contains(advice), "{words}");
            assert_eq!(words.contains("space"), advice.contains("space"), "{words}");
        }
    }
}
