//! Finding a card's existing worktree in its repository.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::naming::is_card_worktree;
use crate::api::replies::CardView;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Worktree;
use crate::sys::accounts;
use crate::sys::git::Git;
use crate::sys::git::layout::GitDir;

/// A card's worktree, and git's remaining record of it. Its folder may be gone.
pub struct LocatedWorktree {
    pub path: PathBuf,
    pub branch: String,
    /// Git's record of the worktree.
    pub git_dir: Option<GitDir>,
    /// The repository that has the record, or else the branch.
    pub repository: Option<GitDir>,
    /// The checkouts that outlast this worktree, in which a copy of its work is safe.
    pub(super) other_checkouts: Vec<PathBuf>,
    /// The branch of the card that delegated to this one.
    pub lead_branch: Option<String>,
}

impl LocatedWorktree {
    /// Looks up the worktree of one of the caller's own cards.
    pub fn of_card(
        daemon: &mut Daemon,
        card: &CardView,
        worktree: &Worktree,
    ) -> Result<Self, Failure> {
        let mut folders = Vec::from_iter(daemon.project_folder(card)?);
        folders.extend(card.attached_worktrees.iter().cloned());
        let lead = card
            .lead
            .and_then(|lead| daemon.card(Some(lead.to_string())).ok()?.worktree);
        let recorded = recorded_git_dir(card);
        Ok(Self::search(worktree, recorded, &folders, lead.as_ref()))
    }

    /// Looks up a worktree of `repository` that no card has.
    pub fn find(worktree: &Worktree, repository: &Path) -> Self {
        Self::search(worktree, None, &[repository.into()], None)
    }

    /// `folders` are where the repository may be, in case it has moved.
    fn search(
        worktree: &Worktree,
        recorded: Option<GitDir>,
        folders: &[PathBuf],
        lead: Option<&Worktree>,
    ) -> Self {
        let path = &worktree.path;
        let outside = |found: &GitDir| !found.common.starts_with(path);
        let in_folders = folders
            .iter()
            .filter_map(|folder| GitDir::of_folder(folder));
        let known: Vec<_> = recorded.clone().into_iter().chain(in_folders).collect();
        // The agent can rewrite the worktree's link. So where there is a record, the link only
        // chooses between the recorded repository and a copy to which the project has moved.
        let linked = GitDir::of_checkout(path).filter(|linked| {
            recorded.is_none() || known.iter().any(|known| known.common == linked.common)
        });
        let repositories: Vec<_> = linked.into_iter().chain(known).filter(outside).collect();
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

    /// A checkout of the person's, as a word for a shell: the project's folder, if that is one.
    pub fn checkout_for_shell(&self, project: Option<&Path>) -> String {
        let checkouts = || self.other_checkouts.iter().map(PathBuf::as_path);
        let top = checkouts()
            .find(|top| Some(*top) == project)
            .or(checkouts().next());
        let quoted = top.and_then(|top| Some(shlex::try_quote(top.to_str()?).ok()?.into()));
        quoted.unwrap_or_else(|| "CHECKOUT".into())
    }

    pub fn exists(&self) -> bool {
        // A folder that cannot be checked is assumed to exist.
        self.path.try_exists().unwrap_or(true)
    }
}

/// The git directory that the card's worktree had when it was made, if that is still there.
pub fn recorded_git_dir(card: &CardView) -> Option<GitDir> {
    let own = &card.base.as_ref()?.git_dir;
    // A worktree's git directory is `COMMON/worktrees/NAME`, whatever its `commondir` says now.
    let common = own.ancestors().nth(2)?;
    own.is_dir().then(|| GitDir {
        own: own.clone(),
        common: common.into(),
    })
}

/// Whether the caller owns the card. Another person's repository is theirs to change, and its
/// settings are not to be trusted, least of all by root.
pub fn is_own(card: &CardView) -> bool {
    static NAME: LazyLock<String> = LazyLock::new(|| accounts::name(accounts::current()));
    card.owner == *NAME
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

/// A card among `cards`, other than `owner`, that works in `worktree` and is not done. A lead's
/// cards work in its worktree unless they have their own.
pub fn other_user<'a>(
    cards: &'a [CardView],
    worktree: &Path,
    owner: &CardView,
) -> Option<&'a CardView> {
    (cards.iter()).find(|card| card.id != owner.id && !card.done && works_in(card, worktree))
}

/// Whether the card's directory, or a folder attached to the card, is inside `worktree`.
pub fn works_in(card: &CardView, worktree: &Path) -> bool {
    let mut folders = card.attached_worktrees.iter().chain([&card.directory]);
    folders.any(|folder| folder.starts_with(worktree))
}
