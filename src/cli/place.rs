//! Where the caller stands. The daemon may not be able to look for itself.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::api::calls::Place;
use crate::sys::{Context, accounts, git};

/// The current directory, with links resolved.
pub fn directory() -> io::Result<PathBuf> {
    as_text(
        std::env::current_dir()
            .context("cannot tell the current directory; change to one that exists")?,
    )
}

/// A folder that the caller has named, with links resolved.
pub fn folder(typed: &Path) -> io::Result<PathBuf> {
    let found = typed.join(".").canonicalize();
    as_text(found.context(format_args!(
        "give a folder that exists; {}",
        typed.display()
    ))?)
}

fn as_text(folder: PathBuf) -> io::Result<PathBuf> {
    match folder.to_str() {
        Some(_) => Ok(folder),
        None => Err(io::Error::other(format!(
            "the path {} is not UTF-8. Rename the folder",
            folder.display()
        ))),
    }
}

pub fn here() -> io::Result<Place> {
    of(directory()?)
}

pub fn of(directory: PathBuf) -> io::Result<Place> {
    let checkout =
        git::checkout(&directory).filter(|checkout| directory.starts_with(&checkout.top));
    let home = checkout
        .as_ref()
        .map_or(&directory, |checkout| &checkout.repository);
    Ok(Place {
        owned: home.metadata()?.uid() == accounts::current().0,
        worktree: checkout
            .as_ref()
            .map(|checkout| checkout.top.clone())
            .filter(|top| top != home),
        repository: checkout.map(|checkout| checkout.repository),
        directory,
    })
}
