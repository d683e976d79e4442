//! Where the caller stands. The daemon may not be able to look for itself.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::api::calls::Place;
use crate::sys::git::checkout::Checkout;
use crate::sys::{self, Context, accounts};

/// The current directory, with links resolved.
pub fn directory() -> io::Result<PathBuf> {
    as_text(
        std::env::current_dir()
            .context("cannot tell the current directory; change to one that exists")?,
    )
}

/// A folder that the caller has named, with links resolved.
pub fn folder(typed: &Path) -> io::Result<PathBuf> {
    // A shell leaves the tilde of `--path=~/app` as it is.
    let at_home = typed.strip_prefix("~").ok().filter(|_| !typed.exists());
    let at_home = at_home.zip(sys::variable("HOME"));
    let meant = at_home.map_or(typed.into(), |(rest, home)| Path::new(&home).join(rest));
    let found = meant.join(".").canonicalize();
    as_text(found.context(format_args!(
        "give a folder that exists; {}",
        typed.display()
    ))?)
}

pub fn as_text(folder: PathBuf) -> io::Result<PathBuf> {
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
    let checkout = Checkout::around(&directory);
    in_checkout(directory, checkout.as_ref(), None)
}

/// The place of `directory`, which is in `checkout`. `key` names the project that it is meant for.
pub fn in_checkout(
    directory: PathBuf,
    checkout: Option<&Checkout>,
    key: Option<&str>,
) -> io::Result<Place> {
    let is_own = |folder: &Path| -> io::Result<bool> {
        Ok(folder.metadata().context(folder.display())?.uid() == accounts::current().0)
    };
    let inside = checkout.and_then(|checkout| {
        let top = checkout.top.as_ref();
        let mut folders = top
            .into_iter()
            .chain([&checkout.home, &checkout.git_dir.common]);
        Some((checkout, folders.find(|top| directory.starts_with(top))?))
    });
    let Some((checkout, top)) = inside else {
        return Ok(Place {
            owned: is_own(&directory)?,
            directory,
            ..Place::default()
        });
    };
    let known = known::project_path(checkout, &directory, key);
    let repository = as_text(known.unwrap_or_else(|| checkout.home.clone()))?;
    Ok(Place {
        owned: is_own(&checkout.home)?,
        worktree: Some(top.clone()).filter(|top| *top != repository),
        repository: Some(repository),
        directory,
    })
}
