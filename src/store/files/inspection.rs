//! What a start finds out about the state folder before it changes anything in it.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::acknowledged::{Commits, Mark};
use super::sqlite_files::{COMMITS_PRAGMA, Header, SqlitePaths, log_hides_commit};
use super::{backup, transcripts};
use crate::model::text::count;
use crate::store::{FORMAT, Result, StoreError};

#[derive(Default)]
pub struct Findings {
    /// Why acknowledged changes are missing, if they are.
    pub loss: Option<String>,
    /// The main file is a backup that no daemon has opened yet.
    pub is_backup: bool,
    /// The main file is of a kind that has no log, so any log beside it is another database's.
    pub is_without_log: bool,
}

fn length(file: &Path) -> Result<Option<u64>> {
    match file.metadata() {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?.len())),
    }
}

pub fn inspect(folder: &Path, mark: Option<&Mark>) -> Result<Findings> {
    let paths = SqlitePaths::of(folder);
    let (main_length, log_length) = (length(&paths.main)?, length(&paths.log)?);
    if main_length.unwrap_or(0) == 0 {
        let has_held_state = match mark {
            Some(mark) => mark.commits.is_some(),
            None => log_length > Some(0) || transcripts::last_card(folder).is_some(),
        };
        let cause = main_length.map_or("stib.db is gone", |_| "stib.db is empty");
        return Ok(Findings {
            loss: has_held_state.then(|| cause.into()),
            ..Findings::default()
        });
    }
    // Root leaves such a file when it restores a backup with `cp` or `mv`.
    if access(&paths.main, Access::READ_OK | Access::WRITE_OK) == Err(Errno::ACCESS) {
        return Err(StoreError::NotOwned(paths.main));
    }
    let header = Header::read(&File::open(&paths.main)?)
        .ok_or_else(|| StoreError::Damaged("stib.db does not start as a database does".into()))?;
    let has_log = header.uses_log && log_length.is_some();
    let database = open_to_read(&paths.main, has_log)?;
    let format: usize = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        return Err(StoreError::Newer(format));
    }
    check(&database, "quick_check")?;

    let is_backup = !header.uses_log && backup::is_packed(&database)?;
    let loss = match mark {
        _ if is_backup => None,
        Some(mark) => loss_by_mark(mark, &header, commits(&database)?, has_log),
        None if has_log && log_hides_commit(&paths.log)? => Some("stib.db-wal is damaged".into()),
        None => loss_by_transcripts(folder, &database)?,
    };
    Ok(Findings {
        loss,
        is_backup,
        is_without_log: !header.uses_log,
    })
}

fn loss_by_mark(mark: &Mark, header: &Header, commits: Commits, has_log: bool) -> Option<String> {
    if header.commits.behind(mark.checkpointed).is_some() {
        return Some("stib.db is an older copy".into());
    }
    let missing = count(commits.behind(mark.commits)? as usize, "commit");
    let log = if has_log { "damaged or cut" } else { "gone" };
    Some(format!(
        "the database lacks its last {missing}: stib.db-wal is {log}, or stib.db is an older copy"
    ))
}

/// A transcript is written only once its card is stored, so it shows a loss where there is no mark.
fn loss_by_transcripts(folder: &Path, database: &Connection) -> Result<Option<String>> {
    let Some(card) = transcripts::last_card(folder) else {
        return Ok(None);
    };
    let sql = "SELECT coalesce(iif(json_valid(body), body ->> 'card'), ?1) >= ?1
               FROM meta WHERE key = 'counters'";
    let was_made = database.table_exists(None, "meta")?
        && (database.query_row(sql, [card.0], |row| row.get(0))).optional()? == Some(true);
    Ok((!was_made).then(|| format!("card {card} has a transcript, but is not in the database")))
}

/// A connection that changes neither the main file nor the log.
pub fn open_to_read(main: &Path, with_log: bool) -> Result<Connection> {
    let path = percent_encode(main.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let database = Connection::open_with_flags(
        format!("file:{path}?immutable={}", u8::from(!with_log)),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    database.pragma_update(None, "cache_size", -256)?;
    Ok(database)
}

/// Runs one of SQLite's checks, which is named by its pragma.
pub fn check(database: &Connection, pragma: &str) -> Result<()> {
    let verdict: String =
        database.query_row(&format!("PRAGMA {pragma}(1)"), [], |row| row.get(0))?;
    match verdict.as_str() {
        "ok" => Ok(()),
        _ => Err(StoreError::Damaged(verdict.replace('\n', " "))),
    }
}

pub fn commits(database: &Connection) -> Result<Commits> {
    let count = database.pragma_query_value(None, COMMITS_PRAGMA, |row| row.get(0))?;
    Ok(Commits(count))
}
