//! Folder paths in the form that the daemon takes: absolute, with links resolved, and UTF-8.

use std::io;
use std::path::{Path, PathBuf};

use crate::sys::{self, Context};

/// The current directory, with links resolved.
pub fn current() -> io::Result<PathBuf> {
    require_utf8(
        std::env::current_dir()
            .context("cannot tell the current directory; change to one that exists")?,
    )
}

/// Resolves a folder that the caller has named. The folder must exist.
pub fn resolve(typed: &Path) -> io::Result<PathBuf> {
    // A shell does not expand the tilde in `--path=~/app`.
    let at_home = typed.strip_prefix("~").ok().filter(|_| !typed.exists());
    let at_home = at_home.zip(sys::variable("HOME"));
    let expanded = at_home.map_or(typed.into(), |(rest, home)| Path::new(&home).join(rest));
    let found = expanded.join(".").canonicalize();
    require_utf8(found.context(format_args!(
        "give a folder that exists; {}",
        typed.display()
    ))?)
}

pub fn require_utf8(folder: PathBuf) -> io::Result<PathBuf> {
    match folder.to_str() {
        Some(_) => Ok(folder),
        None => Err(io::Error::other(format!(
            "the path {} is not UTF-8. Rename the folder",
            folder.display()
        ))),
    }
}
