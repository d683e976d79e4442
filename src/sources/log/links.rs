//! Which links on the way to a log are followed.
//!
//! A person approves one path. If a sandboxed agent could then make it a link to any other file, the
//! wait would read that file out to the agent.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::model::digest::short_digest;
use crate::sources::paths::{shown, walk};
use crate::sys::accounts;

/// The path with its links resolved. `first` is the digest of where it led at the first look, and is
/// set then. It may come to lead elsewhere only by links that the owner's agents cannot have made, or
/// that stay inside their own folders, as `current -> releases/2` does.
pub fn resolve(path: &Path, first: &mut Option<u64>) -> io::Result<PathBuf> {
    let mut link_folders = Vec::new();
    let resolved = walk(path, |folder, name| {
        let entry = name.and_then(|name| folder.join(name).symlink_metadata().ok());
        if entry.is_some_and(|entry| entry.is_symlink() && entry.uid() == accounts::current().0) {
            link_folders.push(folder.to_owned());
        }
    });
    let digest = short_digest(resolved.as_os_str().as_bytes());
    if *first.get_or_insert(digest) == digest
        || link_folders
            .iter()
            .all(|folder| resolved.starts_with(folder))
    {
        return Ok(resolved);
    }
    Err(io::Error::other(format!(
        "a link now leads it to {}. To read that, arm a wait for it",
        shown(&resolved)
    )))
}
