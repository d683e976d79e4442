//! Finding the files that a log was rotated to, which hold the lines that were not read in time.

use std::fs::{self, DirEntry};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::reader::{FileId, Reader};

/// How often a folder is listed while its files are being renamed. Each rename costs at most one more
/// try, and the limit keeps endless renames from holding up the watcher.
const MOST_TRIES: usize = 100;

/// The newest of a log's files that have been dealt with. A file that is made later has new lines.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Newest {
    born: u64,
    /// Several files can be made within one tick of the file system's clock.
    inodes: Vec<u64>,
}

impl Newest {
    /// `born` is in microseconds.
    pub fn at(born: u64) -> Self {
        Self {
            born,
            inodes: Vec::new(),
        }
    }

    pub fn precedes(&self, file: FileId) -> bool {
        file.born > self.born || (file.born == self.born && !self.inodes.contains(&file.inode))
    }

    pub fn advance(&mut self, file: FileId) {
        if self.precedes(file) {
            self.inodes.retain(|_| file.born == self.born);
            self.inodes.push(file.inode);
            self.born = file.born;
        }
    }
}

/// The folder in which a log's files are, and the log's name in it.
fn locate(log: &Path) -> (PathBuf, String) {
    let name = log.file_name().unwrap_or_default().to_string_lossy().into();
    (log.parent().unwrap_or(log).into(), name)
}

/// A folder that cannot be listed has no rotated files, as far as this wait can know.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn open(entry: &DirEntry) -> Option<Reader> {
    Reader::open(&entry.path()).ok()?
}

/// What `examine` makes of the entries that `list` gives, at a time when none of them is renamed.
/// A rotation renumbers files, so a name that was listed may lead to another file a moment later, or to none.
fn between_renames<T>(list: impl Fn() -> Vec<DirEntry>, examine: impl Fn(&[DirEntry]) -> T) -> T {
    let name_and_inode = |entry: &DirEntry| (entry.path(), entry.ino());
    let mut before = list();
    for _ in 1..MOST_TRIES {
        let (found, after) = (examine(&before), list());
        if (before.iter().map(name_and_inode)).eq(after.iter().map(name_and_inode)) {
            return found;
        }
        before = after;
    }
    examine(&before)
}

/// The file that has this id, under any name, beside `log` or in a folder there such as logrotate's `olddir`.
pub fn find(log: &Path, file: FileId) -> Option<Reader> {
    let folder = locate(log).0;
    let same_inode = || {
        let inner =
            entries(&folder).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        entries(&folder)
            .chain(inner.flat_map(|inner| entries(&inner.path())))
            .filter(|entry| entry.ino() == file.inode)
            .collect()
    };
    between_renames(same_inode, |listed| {
        (listed.iter().filter_map(open)).find(|reader| reader.position.file == file)
    })
}

/// The files such as `app.log.1`, `app.log-20270115` and `app.1.log` that are newer than `newest`, oldest first.
/// Compressed ones have letters in their endings, and are left out.
pub fn since(log: &Path, newest: &Newest) -> Vec<Reader> {
    let (folder, name) = locate(log);
    let is_ending = |ending: &str| {
        ending.starts_with(['.', '-', '_'])
            && ending
                .chars()
                .all(|c| c.is_ascii_digit() || ".-_:T".contains(c))
    };
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let is_rotated = |entry: &DirEntry| {
        let other = entry.file_name().to_string_lossy().into_owned();
        // `app-2.log` is more often another program's log.
        let middle = other
            .strip_prefix(stem)
            .and_then(|rest| rest.strip_suffix(extension));
        let middle = middle.filter(|middle| middle.starts_with('.'));
        other.strip_prefix(&name).or(middle).is_some_and(is_ending)
    };
    let rotated = || entries(&folder).filter(is_rotated).collect();
    between_renames(rotated, |listed| {
        let mut found: Vec<_> = (listed.iter())
            .filter_map(|entry| Some((entry.metadata().ok()?, entry)))
            .filter(|(file, _)| file.is_file() && newest.precedes(FileId::of(file)))
            .collect();
        found.sort_by_key(|(file, _)| (FileId::of(file).born, file.modified().ok()));
        found.iter().filter_map(|(_, entry)| open(entry)).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const FILES: usize = 40;

    /// Calls `check` with the log and its rotated files, again and again while they are renumbered.
    fn while_rotating(check: impl Fn(&Path, &[FileId])) {
        let folder = tempfile::tempdir().unwrap();
        let name = |number: usize| folder.path().join(format!("app.log.{number}"));
        let make =
            |number| FileId::of(&fs::File::create(name(number)).unwrap().metadata().unwrap());
        let files = Vec::from_iter((0..FILES).map(make));
        for lowest in 0..50 {
            thread::scope(|scope| {
                let rotation = scope.spawn(|| {
                    for number in (lowest..lowest + FILES).rev() {
                        fs::rename(name(number), name(number + 1)).unwrap();
                    }
                });
                loop {
                    check(&folder.path().join("app.log"), &files);
                    if rotation.is_finished() {
                        break;
                    }
                }
            });
        }
    }

    #[test]
    fn no_new_file_is_missed_during_a_rotation() {
        while_rotating(|log, files| {
            let found = since(log, &Newest::default());
            let is_found = |id: &&FileId| found.iter().any(|file| file.position.file == **id);
            assert_eq!(files.iter().filter(is_found).count(), FILES);
            assert_eq!(found.len(), FILES);
        });
    }

    #[test]
    fn a_known_file_is_found_during_a_rotation() {
        while_rotating(|log, files| assert!(files.iter().all(|id| find(log, *id).is_some())));
    }
}
