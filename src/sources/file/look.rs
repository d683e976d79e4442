//! One look at a path: what is there, and which folders would have to change for that to change.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Seen {
    /// Differs after any change to the file, or to the folder and its entries. `None` if nothing is there.
    pub fingerprint: Option<u64>,
    /// The time of the last such change. If nothing is there, of the nearest folder that is.
    pub changed_at: Timestamp,
}

/// With `with_entries`, a folder's entries count as part of it.
pub fn look(path: &Path, with_entries: bool) -> io::Result<Seen> {
    let Some(file) = if_there(fs::metadata(path))? else {
        let folder = path
            .ancestors()
            .find_map(|folder| fs::metadata(folder).ok());
        return Ok(Seen {
            fingerprint: None,
            changed_at: folder.as_ref().map(changed_at).unwrap_or_default(),
        });
    };
    let (mut sum, mut latest) = (fingerprint(b"", &file), changed_at(&file));
    if with_entries && file.is_dir() {
        for entry in if_there(fs::read_dir(path))?.into_iter().flatten() {
            let entry = entry?;
            if let Some(file) = if_there(entry.metadata())? {
                // A sum does not depend on the order of the entries.
                sum = sum.wrapping_add(fingerprint(entry.file_name().as_bytes(), &file));
                latest = latest.max(changed_at(&file));
            }
        }
    }
    Ok(Seen {
        fingerprint: Some(sum),
        changed_at: latest,
    })
}

fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// It is stored in checkpoints, so it must come out the same in every release. The device and inode
/// numbers are left out, since some file systems give out new ones at each mount.
fn fingerprint(name: &[u8], file: &Metadata) -> u64 {
    let numbers = [
        file.size().cast_signed(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ];
    let digest = Sha256::new()
        .chain_update(name)
        .chain_update(numbers.map(i64::to_le_bytes).concat())
        .finalize();
    digest
        .iter()
        .take(8)
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

fn changed_at(file: &Metadata) -> Timestamp {
    Timestamp::from_nanosecond(
        i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec()),
    )
    .unwrap_or_default()
}

/// Walks `path` as the kernel does, links included, for as far as it exists. Each folder is given to
/// `visit` with the name that is looked up in it, before that is looked up. What the path ends at is
/// given with no name.
pub fn walk(path: &Path, mut visit: impl FnMut(&Path, Option<OsString>)) {
    let names = |path: &Path| -> Vec<OsString> {
        let parts = path.components().filter(|part| *part != Component::CurDir);
        parts.rev().map(|part| part.as_os_str().into()).collect()
    };
    let (mut reached, mut left, mut links) = (PathBuf::new(), names(path), 0);
    while let Some(name) = left.pop() {
        if name == ".." {
            reached.pop();
            continue;
        }
        if name != "/" {
            visit(&reached, Some(name.clone()));
        }
        let next = reached.join(name);
        match fs::read_link(&next) {
            Ok(target) if links < MAX_LINKS => {
                links += 1;
                left.extend(names(&target));
            }
            // This is how the kernel says that something is there, and is no link.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => reached = next,
            _ => return,
        }
    }
    visit(&reached, None);
}
