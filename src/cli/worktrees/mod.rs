//! The git worktrees that Stib makes for cards. The caller's own process does this, since the daemon
//! sees no repository.

mod caches;
mod commits;
pub mod creation;
mod interruption;
pub mod losses;
mod removal;
pub mod repair;
mod submodules;
pub mod unfinished;
mod unsaved_files;

use std::path::{Path, PathBuf};

use crate::model::card::Worktree;
use crate::sys::git::Git;
use crate::sys::git::layout::GitDir;

/// Each branch is this and the name of its worktree's folder.
const BRANCH_PREFIX: &str = "stib/";

/// A card's worktree, and what git still knows of it. Its folder may be gone.
pub struct Located {
    pub path: PathBuf,
    pub branch: String,
    /// Git's record of the worktree.
    git_dir: Option<GitDir>,
    /// The repository that has the record, or else the branch.
    repository: Option<GitDir>,
    /// The checkouts that outlast it, in which a copy of its work is safe.
    others: Vec<PathBuf>,
    /// The branch of the card that delegated to this one.
    lead_branch: Option<String>,
}

impl Located {
    /// `folders` are where the repository may be, for when the worktree's own link is of no use.
    pub fn find(worktree: &Worktree, folders: &[PathBuf], lead: Option<&Worktree>) -> Self {
        let path = &worktree.path;
        let outside = |found: &GitDir| !found.common.starts_with(path);
        let linked = GitDir::of_checkout(path).filter(outside);
        let repositories = folders
            .iter()
            .filter_map(|folder| GitDir::of_folder(folder));
        let repositories: Vec<_> = linked
            .into_iter()
            .chain(repositories.filter(outside))
            .collect();
        let git_dir = repositories.iter().find_map(|found| record_of(found, path));
        let has_branch = |found: &GitDir| {
            let tip = Git::of(&found.common).commit(&format!("refs/heads/{}", worktree.branch));
            tip.is_ok_and(|tip| tip.is_some())
        };
        let repository = git_dir
            .clone()
            .or_else(|| repositories.into_iter().find(has_branch));
        let mut others = repository
            .as_ref()
            .map_or(Vec::new(), |found| checkouts(found, folders));
        // Other cards' worktrees are about to be deleted too.
        others.retain(|top| !top.starts_with(path) && !is_a_cards(top));
        others.extend(lead.map(|lead| lead.path.clone()));
        Self {
            path: path.clone(),
            branch: worktree.branch.clone(),
            git_dir,
            repository,
            others,
            lead_branch: lead.map(|lead| lead.branch.clone()),
        }
    }

    pub fn exists(&self) -> bool {
        // A folder that cannot be looked at may well be there.
        self.path.try_exists().unwrap_or(true)
    }
}

fn record_of(repository: &GitDir, path: &Path) -> Option<GitDir> {
    let resolved = path.canonicalize().ok().filter(|_| !path.is_symlink());
    let mut records = repository.worktrees().into_iter();
    let found = records.find(|(_, top)| top == path || Some(top) == resolved.as_ref());
    found.map(|(git_dir, _)| git_dir)
}

/// The repository's checkouts: those that it knows, and those among `folders`.
fn checkouts(repository: &GitDir, folders: &[PathBuf]) -> Vec<PathBuf> {
    let is_same = |folder: &&PathBuf| {
        GitDir::of_checkout(folder).is_some_and(|found| found.common == repository.common)
    };
    let linked = repository.worktrees().into_iter().map(|(_, top)| top);
    let mut found: Vec<_> = folders.iter().filter(is_same).cloned().collect();
    found.extend(repository.main_folder().into_iter().chain(linked));
    found.sort();
    found.dedup();
    found
}

/// Whether Stib made the worktree at `top`, which it names and places in a way of its own.
pub fn is_a_cards(top: &Path) -> bool {
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let ending = name
        .len()
        .checked_sub(making::RANDOM_DIGITS)
        .and_then(|at| name.get(at..));
    ending.is_some_and(|ending| ending.bytes().all(|digit| digit.is_ascii_hexdigit()))
        && top.ancestors().nth(2).is_some_and(|folder| {
            folder.ends_with("stib/worktrees")
                || making::folder()
                    .canonicalize()
                    .is_ok_and(|own| own == folder)
        })
}
