//! The files in which a person's cards and waits keep their shells' variables. A file is named by
//! the digest of its text, so equal shells share one, and a change to it is noticed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::model::digest::digest;
use crate::model::environment::Environment;
use crate::sys::Context;

/// The limit on the names and values in one file.
pub const VARIABLES_BYTES: usize = 512 * 1024;
/// JSON writes a control character in six bytes.
const FILE_BYTES: u64 = 8 * VARIABLES_BYTES as u64;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

// Only a daemon knows which files its cards need, and a person may use several daemons. So the
// least recently used files are removed, with limits so high that an idle card seldom loses its
// file.
const MAX_FILES: usize = 4096;
const MAX_TOTAL_BYTES: u64 = 64 * 1024 * 1024;
const FILES_KEPT_AT_ANY_AGE: usize = 256;
const MAX_UNUSED_DAYS: u32 = 180;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedEnvironment {
    pub variables: Environment,
    /// Where to look for programs once a folder on `PATH` is gone, by that folder.
    #[serde(rename = "stand_ins")]
    pub path_fallbacks: BTreeMap<String, String>,
}

impl SavedEnvironment {
    /// Returns the file's path.
    pub fn save(&self, state_folder: &Path) -> io::Result<PathBuf> {
        let folder = state_folder.join("environments");
        let text = serde_json::to_string(self)?;
        let path = folder.join(digest(&[&text]));
        if Self::load(&path).is_err() {
            super::write_private(&path, &text)?;
            remove_least_used(&folder);
        }
        Ok(path)
    }

    pub fn load(path: &Path) -> io::Result<Self> {
        let read = || -> io::Result<Self> {
            // Opened without blocking, since a caller of the API may have named a pipe.
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
            let text = io::read_to_string((&file).take(FILE_BYTES))?;
            if !path.ends_with(digest(&[&text])) {
                return Err(io::Error::other("it has been changed"));
            }
            // The file is marked as used at most daily, so that a monitor's quiet runs write
            // nothing.
            if age(file.metadata()?.modified()?) > DAY {
                let _ = file.set_modified(SystemTime::now());
            }
            Ok(serde_json::from_str(&text)?)
        };
        read().context(path.display())
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

/// Removes old files beyond the limits. A failed removal is tried again when the next file is
/// saved.
fn remove_least_used(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter_map(|entry| {
            let found = entry.metadata().ok()?;
            Some((found.modified().ok()?, found.len(), entry.path()))
        })
        .collect();
    files.sort();
    let mut total = 0;
    for (newer, (used, bytes, path)) in files.into_iter().rev().enumerate() {
        total += bytes;
        let is_stale = newer >= FILES_KEPT_AT_ANY_AGE && age(used) > DAY * MAX_UNUSED_DAYS;
        if is_stale || newer >= MAX_FILES || total > MAX_TOTAL_BYTES {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn save(state: &Path, value: &str) -> PathBuf {
        let saved = SavedEnvironment {
            variables: [("A".into(), value.into())].into(),
            ..SavedEnvironment::default()
        };
        saved.save(state).unwrap()
    }

    fn backdate(file: File, days: u32) {
        file.set_modified(SystemTime::now() - DAY * days).unwrap();
    }

    /// How many files are left of `others` that were used `days` ago, and of two more.
    fn left_of(others: usize, days: u32) -> usize {
        let state = tempfile::tempdir().unwrap();
        let used = save(state.path(), "used");
        backdate(File::open(&used).unwrap(), 1000);
        for index in 0..others {
            let other = used.with_file_name(index.to_string());
            backdate(File::create(other).unwrap(), days);
        }
        SavedEnvironment::load(&used).unwrap();
        assert!(save(state.path(), "new").exists() && used.exists());
        fs::read_dir(used.parent().unwrap()).unwrap().count()
    }

    #[test]
    fn the_least_recently_used_files_are_removed() {
        assert_eq!(left_of(100, 999), 102);
        assert_eq!(left_of(300, 100), 302);
        assert_eq!(left_of(300, 200), FILES_KEPT_AT_ANY_AGE);
        assert_eq!(left_of(MAX_FILES + 10, 2), MAX_FILES);
    }

    #[test]
    fn a_changed_file_is_not_used_and_is_rewritten_by_the_same_shell() {
        let state = tempfile::tempdir().unwrap();
        let path = save(state.path(), "one");
        fs::write(&path, r#"{"variables": {"A": "two"}}"#).unwrap();
        assert!(SavedEnvironment::load(&path).is_err());
        assert_eq!(save(state.path(), "one"), path);
        assert_eq!(SavedEnvironment::load(&path).unwrap().variables["A"], "one");
    }
}
