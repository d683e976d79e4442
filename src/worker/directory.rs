//! The directory that an agent or a monitor's command starts in.

use std::io;
use std::path::{Path, PathBuf};

use crate::sys::Context;

/// `wanted` with its links resolved, or `fallback` if it has vanished.
pub fn resolve(wanted: &Path, fallback: &Path) -> io::Result<PathBuf> {
    let vanished = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
    match wanted.canonicalize() {
        Err(error) if vanished.contains(&error.kind()) => {
            fallback.canonicalize().context(fallback.display())
        }
        found => found.context(wanted.display()),
    }
}
