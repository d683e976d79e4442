//! Finding a card's existing worktree in its repository.

use std::path::{Path, PathBuf};

use super::naming::is_card_worktree;
use crate::api::replies::CardView;
use crate::model::card::Worktree;
use crate::sys::git::Git;
use crate::sys::git::layout::GitDir;

/// A card's worktree, and git's remaining record of it. Its folder may be gone.
pub struct LocatedWorktree {
    pub path: PathBuf,
    pub branch: String,
    /// Git's record of the worktree.
    pub(super) git_dir: Option<GitDir>,
    /// The repository that has the record, or else the branch.
    pub(super) repository: Option<GitDir>,
    /// The checkouts that outlast this worktree, in which a copy of its work is safe.
    pub(super) other_checkouts: Vec<PathBuf>,
    /// The branch of the card that delegated to this one.
    pub(super) lead_branch: Option<String>,
}

impl LocatedWorktree {
    /// Looks the worktree up. `folders` are where the repository may be, in case the worktree's own
    /// link is broken.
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
        let mut other_checkouts = repository
            .as_ref()
            .map_or(Vec::new(), |found| checkouts(found, folders));
        // Other cards' worktrees are about to be deleted too.
        other_checkouts.retain(|top| !top.starts_with(path) && !is_card_worktree(top));
        other_checkouts.extend(lead.map(|lead| lead.path.clone()));
        Self {
            path: path.clone(),
            branch: worktree.branch.clone(),
            git_dir,
            repository,
            other_checkouts,
            lead_branch: lead.map(|lead| lead.branch.clone()),
        }
    }

    pub fn exists(&self) -> bool {
        // A folder that cannot be checked is assumed to exist.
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

/// Whether the card's directory, or a folder attached to the card, is inside `worktree`.
pub fn works_in(card: &CardView, worktree: &Path) -> bool {
    let mut folders = card.attached_worktrees.iter().chain([&card.directory]);
    folders.any(|folder| folder.starts_with(worktree))
}
