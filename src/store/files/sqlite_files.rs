//! SQLite's files, and ways to read them that change nothing. Their format is described at
//! <https://sqlite.org/fileformat2.html>.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use super::acknowledged::CommitCount;
use crate::store::error::{Result, StoreError};
use crate::sys::paths::DATABASE_FILE;

/// The header field in which Stib keeps its count of commits. A header field changes atomically
/// with a transaction, can be read from the main file alone, and does not depend on any row.
pub const COMMITS_PRAGMA: &str = "application_id";

pub struct SqlitePaths {
    pub main: PathBuf,
    /// The write-ahead log.
    pub log: PathBuf,
    pub log_index: PathBuf,
}

impl SqlitePaths {
    pub fn of(folder: &Path) -> Self {
        let main = folder.join(DATABASE_FILE);
        // If the main file is a link, SQLite keeps the others beside its target.
        let target = match main.is_symlink() {
            true => main.canonicalize().unwrap_or_else(|_| main.clone()),
            false => main.clone(),
        };
        let beside = |suffix| {
            let mut name = target.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        };
        Self {
            log: beside("-wal"),
            log_index: beside("-shm"),
            main,
        }
    }
}

pub struct Header {
    /// False for a backup or another copy by `VACUUM INTO`, until a daemon opens it. A log beside
    /// such a file is another database's.
    pub uses_log: bool,
    pub commits: CommitCount,
}

impl Header {
    pub fn read(main: &File) -> Option<Self> {
        let mut bytes = [0; 100];
        main.read_exact_at(&mut bytes, 0).ok()?;
        bytes.starts_with(b"SQLite format 3\0").then(|| Self {
            uses_log: bytes[18] == 2,
            commits: CommitCount(read_u32(&bytes, 68).cast_signed()),
        })
    }
}

fn read_u32(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

/// Whether the log has a commit that SQLite would ignore, because it lies in or after a damaged
/// frame.
pub fn log_hides_commit(log: &Path) -> io::Result<bool> {
    let (mut log, mut header) = (BufReader::new(File::open(log)?), [0; 32]);
    if log.read_exact(&mut header).is_err() {
        return Ok(false);
    }
    let add_to_checksum = |(mut first, mut second): (u32, u32), bytes: &[u8]| {
        let word = |at| match header[3] & 1 {
            1 => read_u32(bytes, at),
            _ => read_u32(bytes, at).swap_bytes(),
        };
        for at in (0..bytes.len()).step_by(8) {
            first = first.wrapping_add(word(at)).wrapping_add(second);
            second = second.wrapping_add(word(at + 4)).wrapping_add(first);
        }
        (first, second)
    };
    let checksum_at = |bytes: &[u8], at| (read_u32(bytes, at), read_u32(bytes, at + 4));
    let mut checksum = add_to_checksum((0, 0), &header[..24]);
    let page = read_u32(&header, 8) as usize;
    let is_page_size = page.is_power_of_two() && (512..=65536).contains(&page);
    if checksum != checksum_at(&header, 24) || !is_page_size {
        return Ok(true);
    }
    let (mut frame, mut is_intact) = (vec![0; 24 + page], true);
    while log.read_exact(&mut frame).is_ok() {
        // Frames with another salt are left from before the last checkpoint.
        let is_current = frame[8..16] == header[16..24];
        checksum = add_to_checksum(add_to_checksum(checksum, &frame[..8]), &frame[24..]);
        is_intact &= is_current && checksum == checksum_at(&frame, 16);
        if !is_intact && is_current && read_u32(&frame, 4) != 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Opens a connection that changes neither the main file nor the log.
pub fn open_to_read(main: &Path, with_log: bool) -> Result<Connection> {
    let path = percent_encode(main.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let database = Connection::open_with_flags(
        format!("file:{path}?immutable={}", u8::from(!with_log)),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    database.pragma_update(None, "cache_size", -256)?;
    Ok(database)
}

/// Runs SQLite's `quick_check` or `integrity_check`.
pub fn check(database: &Connection, pragma: &str) -> Result<()> {
    let verdict: String =
        database.query_row(&format!("PRAGMA {pragma}(1)"), [], |row| row.get(0))?;
    match verdict.as_str() {
        "ok" => Ok(()),
        _ => Err(StoreError::Damaged(verdict.replace('\n', " "))),
    }
}

pub fn commit_count(database: &Connection) -> Result<CommitCount> {
    let count = database.pragma_query_value(None, COMMITS_PRAGMA, |row| row.get(0))?;
    Ok(CommitCount(count))
}
