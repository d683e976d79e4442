//! Linking worktrees to their repository again after it has moved. `git worktree repair` leaves out
//! submodules, and takes over the worktrees of a repository that was only copied.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::located::LocatedWorktree;
use super::naming::is_card_worktree;
use super::submodules::Submodule;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::sys::accounts;
use crate::sys::git::Git;
use crate::sys::git::layout::{GitDir, has_broken_link};

/// Repairs the links of the caller's own worktrees of `repository`, whose project has moved from
/// `old` to `new`.
pub fn after_move(repository: &GitDir, old: &Path, new: &Path) {
    for (git_dir, recorded) in repository.worktrees() {
        let mut places = [recorded.clone()]
            .into_iter()
            .chain(moved(&recorded, old, new));
        let Some(top) = places.find(|top| top.exists()) else {
            continue;
        };
        let is_own = top
            .metadata()
            .is_ok_and(|found| found.uid() == accounts::current().0);
        let needs_link = has_broken_link(&top)
            || (top != recorded && GitDir::of_checkout(&top).as_ref() == Some(&git_dir))
            || (is_card_worktree(&top) && is_unchanged_copy(&git_dir, &top));
        if is_own
            && needs_link
            && let Err(error) = link(&git_dir, &top)
        {
            note(&format!(
                "the worktree {0} is not linked to the repository: {error}. \
                 Run `git worktree repair {0}` in the repository",
                path(&top)
            ));
        }
    }
}

/// The places where `folder` is now, if it moved with `old` or with a folder above `old`.
fn moved(folder: &Path, old: &Path, new: &Path) -> Vec<PathBuf> {
    let pairs = old
        .ancestors()
        .flat_map(|old| new.ancestors().map(move |new| (old, new)));
    let places = pairs.filter_map(|(old, new)| Some(new.join(folder.strip_prefix(old).ok()?)));
    places
        .filter(|place| is_checkout_of(place, folder))
        .collect()
}

/// Whether `place` is the worktree that git has on record as `recorded`.
fn is_checkout_of(place: &Path, recorded: &Path) -> bool {
    let git_dir = GitDir::of_checkout(place).or_else(|| GitDir::of_moved_checkout(place));
    git_dir
        .and_then(|git_dir| git_dir.recorded_top())
        .is_some_and(|top| top == recorded)
}

/// Whether `top` still uses the repository that `copy` was copied from, and has committed and
/// staged nothing since. If it has, it must stay linked to the repository that holds that work.
fn is_unchanged_copy(copy: &GitDir, top: &Path) -> bool {
    let state = |git_dir: &GitDir| {
        let git = Git::of(&git_dir.own);
        let index = git.feed(&["ls-files", "-z", "--stage"], &[]).ok()?;
        Some((git.commit("HEAD").ok()??, index))
    };
    let is_copied = |submodule: &Submodule| {
        let top = top.join(&submodule.path);
        let copy = submodule.git_dir_under(&copy.own);
        !top.join(".git").is_file()
            || GitDir::open(&copy).is_some_and(|copy| is_unchanged_copy(&copy, &top))
    };
    GitDir::of_checkout(top).is_some_and(|original| {
        original != *copy
            && state(&original).is_some_and(|original| Some(original) == state(copy))
            && Submodule::all(&original, top).is_ok_and(|all| all.iter().all(is_copied))
    })
}

fn link(git_dir: &GitDir, top: &Path) -> io::Result<()> {
    git_dir.link(top)?;
    for submodule in Submodule::all(git_dir, top)? {
        let top = top.join(&submodule.path);
        if let Some(git_dir) = GitDir::open(&submodule.git_dir_under(&git_dir.own))
            && top.join(".git").is_file()
        {
            link(&git_dir, &top)?;
        }
    }
    Ok(())
}

impl LocatedWorktree {
    /// Repairs a link that a move of the repository broke. An error is ignored here, since the
    /// search for losses then fails too.
    pub fn repair(&self) {
        if let Some(git_dir) = self
            .git_dir
            .as_ref()
            .filter(|_| has_broken_link(&self.path))
        {
            let _ = link(git_dir, &self.path);
        }
    }
}
