//! The mark: a small file beside the database that says how much has been acknowledged, so that a
//! start can tell when some of it is missing.
//!
//! The database counts its commits. The mark is written after a commit has been synced, and is not
//! synced itself, so a power cut can leave it behind the database but never ahead.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::sys::paths::MARK_FILE;

/// One sector, which a disk writes whole or not at all.
const MARK_BYTES: usize = 512;

/// A number of commits. It wraps around.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Commits(pub i32);

impl Commits {
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    /// By how many commits this count is behind `other`, if it is.
    pub fn behind(self, other: Option<Self>) -> Option<i32> {
        Some(other?.0.wrapping_sub(self.0)).filter(|missing| *missing > 0)
    }
}

/// The last id that was given out, by its kind.
pub type LastIds = BTreeMap<String, i64>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mark {
    /// What the database holds, with its log.
    pub commits: Option<Commits>,
    /// What the main file holds by itself. An older main file would pass under the present log.
    pub checkpointed: Option<Commits>,
    /// So that no id is given out twice when a daemon goes on after a loss.
    pub ids: LastIds,
}

impl Mark {
    /// `None` if there is none that can be read, as in state from before there was a mark.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(MARK_FILE)).ok()?).ok()
    }

    pub fn open_file(folder: &Path) -> io::Result<File> {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(MARK_FILE))
    }

    pub fn write(&self, file: &File) -> io::Result<()> {
        let line = format!("{:1$}\n", serde_json::to_string(self)?, MARK_BYTES - 1);
        file.write_all_at(line.as_bytes(), 0)
    }

    /// Replaces whatever the file held, and returns once that is on disk.
    pub fn write_and_sync(&self, file: &File) -> io::Result<()> {
        self.write(file)?;
        file.set_len(MARK_BYTES as u64)?;
        file.sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_compare_across_their_wrap() {
        let last = Commits(i32::MAX);
        assert_eq!(last.behind(Some(last.next())), Some(1));
        assert_eq!(last.next().behind(Some(last)), None);
        assert_eq!(last.behind(Some(last)), None);
    }
}
