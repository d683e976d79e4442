//! One look at a path: what is there, and when that last changed.

use crate::model::digest::short_digest;
use crate::sources::paths::if_there;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;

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
    short_digest(&[name, numbers.map(i64::to_le_bytes).as_flattened()].concat())
}

fn changed_at(file: &Metadata) -> Timestamp {
    Timestamp::from_nanosecond(
        i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec()),
    )
    .unwrap_or_default()
}
