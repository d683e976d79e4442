//! The checks that a starting daemon makes on the state folder, before it changes anything there.

use std::fs::File;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::acknowledged::{Acknowledged, CommitCount};
use super::sqlite_files::{
    Header, SqlitePaths, check, commit_count, log_hides_commit, open_to_read,
};
use super::{backup, transcripts};
use crate::model::text::count;
use crate::store::{FORMAT, Result, StoreError};
use crate::sys::if_exists;

#[derive(Default)]
pub struct Inspection {
    /// Why acknowledged changes are missing, if they are.
    pub loss: Option<String>,
    /// The main file is a backup that no daemon has opened yet.
    pub is_backup: bool,
    /// The main file is not in WAL mode, so any log beside it belongs to another database.
    pub is_without_log: bool,
}

fn file_length(file: &Path) -> Result<Option<u64>> {
    Ok(if_exists(file.metadata())?.map(|found| found.len()))
}

pub fn inspect(folder: &Path, acknowledged: Option<&Acknowledged>) -> Result<Inspection> {
    let paths = SqlitePaths::of(folder);
    let (main_length, log_length) = (file_length(&paths.main)?, file_length(&paths.log)?);
    if main_length.unwrap_or(0) == 0 {
        let has_held_state = match acknowledged {
            Some(acknowledged) => acknowledged.commits.is_some(),
            None => log_length > Some(0) || transcripts::last_card(folder).is_some(),
        };
        let cause = main_length.map_or("stib.db is gone", |_| "stib.db is empty");
        return Ok(Inspection {
            loss: has_held_state.then(|| cause.into()),
            ..Inspection::default()
        });
    }
    // The file belongs to root after root has restored a backup with `cp` or `mv`.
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
    let loss = match acknowledged {
        _ if is_backup => None,
        Some(acknowledged) => {
            loss_by_commit_count(acknowledged, &header, commit_count(&database)?, has_log)
        }
        None if has_log && log_hides_commit(&paths.log)? => Some("stib.db-wal is damaged".into()),
        None => loss_by_transcripts(folder, &database)?,
    };
    Ok(Inspection {
        loss,
        is_backup,
        is_without_log: !header.uses_log,
    })
}

fn loss_by_commit_count(
    acknowledged: &Acknowledged,
    header: &Header,
    commits: CommitCount,
    has_log: bool,
) -> Option<String> {
    if header.commits.behind(acknowledged.checkpointed).is_some() {
        return Some("stib.db is an older copy".into());
    }
    let missing = count(commits.behind(acknowledged.commits)? as usize, "commit");
    let log = if has_log { "damaged or cut" } else { "gone" };
    Some(format!(
        "the database lacks its last {missing}: stib.db-wal is {log}, or stib.db is an older copy"
    ))
}

/// Detects a loss when there is no `acknowledged` file. A transcript is written only after its card
/// is stored, so a transcript of a card that the database never had shows a loss.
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
