//! The `acknowledged` file, beside the database. It records how many commits the daemon has
//! acknowledged, so that the next daemon can tell if some are missing.
//!
//! The database counts its commits. This file is written after a commit has been synced, and is not
//! synced itself, so a power cut can leave it behind the database but never ahead.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::sys::paths::ACKNOWLEDGED_FILE;

/// One sector, which a disk writes whole or not at all.
const FILE_BYTES: usize = 512;

/// A number of commits. It wraps around.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommitCount(pub i32);

impl CommitCount {
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    /// By how many commits this count is behind `other`, if it is.
    pub fn behind(self, other: Option<Self>) -> Option<i32> {
        Some(other?.0.wrapping_sub(self.0)).filter(|missing| *missing > 0)
    }
}

/// The last id that was given out, for each kind of id.
pub type LastIds = BTreeMap<String, i64>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Acknowledged {
    /// The count of the main file and the log together.
    pub commits: Option<CommitCount>,
    /// The count of the main file alone. Without this count, an older main file under the current
    /// log would go unnoticed.
    pub checkpointed: Option<CommitCount>,
    /// Kept here so that no id is given out twice when a daemon goes on after a loss.
    pub ids: LastIds,
}

impl Acknowledged {
    /// `None` if the file is missing or unreadable. State in format 1 has none.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(ACKNOWLEDGED_FILE)).ok()?).ok()
    }

    pub fn open_file(folder: &Path) -> io::Result<File> {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(ACKNOWLEDGED_FILE))
    }

    pub fn write(&self, file: &File) -> io::Result<()> {
        let line = format!("{:1$}\n", serde_json::to_string(self)?, FILE_BYTES - 1);
        file.write_all_at(line.as_bytes(), 0)
    }

    /// Replaces the file's whole contents, and syncs them to disk.
    pub fn write_and_sync(&self, file: &File) -> io::Result<()> {
        self.write(file)?;
        file.set_len(FILE_BYTES as u64)?;
        file.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_compare_across_their_wrap() {
        let last = CommitCount(i32::MAX);
        assert_eq!(last.behind(Some(last.next())), Some(1));
        assert_eq!(last.next().behind(Some(last)), None);
        assert_eq!(last.behind(Some(last)), None);
    }
}
