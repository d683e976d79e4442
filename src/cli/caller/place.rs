//! The caller's [`Place`]: its directory, repository and worktree. The CLI works this out, because
//! the daemon may be unable to see the caller's folders.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::project;
use crate::api::calls::Place;
use crate::cli::folders;
use crate::cli::worktrees::naming::is_card_worktree;
use crate::sys::git::checkout::Checkout;
use crate::sys::{Context, accounts};

pub fn here() -> io::Result<Place> {
    of(folders::current()?)
}

/// The repository in one of whose checkouts the caller is. A card's worktree does not count, since
/// a person seldom means to merge into that.
pub fn repository_to_merge_into() -> Option<PathBuf> {
    let place = here().ok()?;
    let is_cards = place.worktree.is_some_and(|top| is_card_worktree(&top));
    place.repository.filter(|_| !is_cards)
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
    let known = project::project_path(checkout, &directory, key);
    let repository = folders::require_utf8(known.unwrap_or_else(|| checkout.home.clone()))?;
    Ok(Place {
        owned: is_own(&checkout.home)?,
        worktree: Some(top.clone()).filter(|top| *top != repository),
        repository: Some(repository),
        directory,
    })
}
