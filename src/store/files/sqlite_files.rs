//! SQLite's files, and what can be read from them without SQLite.
//! Their format is described at <https://sqlite.org/fileformat2.html>.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::acknowledged::Commits;
use crate::sys::paths::DATABASE_FILE;

/// The count of commits is kept in this field of the header. There it changes with a transaction,
/// can be read from the main file alone, and does not depend on any row.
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
    pub commits: Commits,
}

impl Header {
    pub fn read(main: &File) -> Option<Self> {
        let mut bytes = [0; 100];
        main.read_exact_at(&mut bytes, 0).ok()?;
        bytes.starts_with(b"SQLite format 3\0").then(|| Self {
            uses_log: bytes[18] == 2,
            commits: Commits(number(&bytes, 68).cast_signed()),
        })
    }
}

fn number(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

/// Whether the log has a commit that SQLite would ignore, because it lies at or behind damage.
pub fn log_hides_commit(log: &Path) -> io::Result<bool> {
    let (mut log, mut header) = (BufReader::new(File::open(log)?), [0; 32]);
    if log.read_exact(&mut header).is_err() {
        return Ok(false);
    }
    let add = |(mut first, mut second): (u32, u32), bytes: &[u8]| {
        let word = |at| match header[3] & 1 {
            1 => number(bytes, at),
            _ => number(bytes, at).swap_bytes(),
        };
        for at in (0..bytes.len()).step_by(8) {
            first = first.wrapping_add(word(at)).wrapping_add(second);
            second = second.wrapping_add(word(at + 4)).wrapping_add(first);
        }
        (first, second)
    };
    let checksum_at = |bytes: &[u8], at| (number(bytes, at), number(bytes, at + 4));
    let (mut checksum, page) = (add((0, 0), &header[..24]), number(&header, 8) as usize);
    let is_page_size = page.is_power_of_two() && (512..=65536).contains(&page);
    if checksum != checksum_at(&header, 24) || !is_page_size {
        return Ok(true);
    }
    let (mut frame, mut is_intact) = (vec![0; 24 + page], true);
    while log.read_exact(&mut frame).is_ok() {
        // Frames with another salt are left from before the last checkpoint.
        let is_current = frame[8..16] == header[16..24];
        checksum = add(add(checksum, &frame[..8]), &frame[24..]);
        is_intact &= is_current && checksum == checksum_at(&frame, 16);
        if !is_intact && is_current && number(&frame, 4) != 0 {
            return Ok(true);
        }
    }
    Ok(false)
}
