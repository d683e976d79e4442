//! Finding the project that a repository already has. The daemon knows a project by one path, which
//! may be any checkout of the repository, and git cannot name them all from each other.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::api::replies::{CardView, ProjectView, Status};

use crate::cli::worktrees::naming::is_card_worktree;
use crate::client::daemon::Daemon;
use crate::sys;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::layout::GitDir;

/// The path by which the daemon finds the project of `checkout`. `None` means to use the checkout's
/// home.
pub fn project_path(checkout: &Checkout, directory: &Path, key: Option<&str>) -> Option<PathBuf> {
    let is_ordinary = checkout.git_dir.own == checkout.home.join(".git");
    if is_ordinary && checkout.top.as_ref() == Some(&checkout.home) && !is_git_dir_set() {
        return None;
    }
    // The verb's own call will say why the daemon cannot be reached.
    let mut daemon = Daemon::find().ok()?;
    let mut projects = daemon.projects().ok()?;
    let Status {
        card, user: person, ..
    } = daemon.status().ok()?;
    if card.is_some() {
        let card = daemon.card(None).ok()?;
        let project = projects
            .iter()
            .find(|project| project.key == card.project)?;
        return for_agent(checkout, &card, project);
    }
    projects.retain(|project| match key {
        Some(key) => project.key.eq_ignore_ascii_case(key.trim()),
        None => project.members.contains(&person),
    });
    let paths: Vec<_> = projects.iter().map(|project| &project.path).collect();
    let earlier = projects.iter().flat_map(|project| &project.earlier_path);
    let earlier: Vec<_> = earlier.filter(|_| key.is_some()).collect();
    by_path(checkout, directory, &paths)
        .or_else(|| by_path(checkout, directory, &earlier))
        .or_else(|| by_cards(checkout, &projects, &person, &mut daemon))
        .or_else(|| key.and_then(|_| folder_within_roots(checkout, &[paths, earlier].concat())))
}

/// The path for an agent. The cards that it makes go to its own project, from any folder in which
/// its card may run commands.
fn for_agent(checkout: &Checkout, card: &CardView, project: &ProjectView) -> Option<PathBuf> {
    let path = project.earlier_path.as_ref().unwrap_or(&project.path);
    let own = card.worktree.iter().map(|worktree| &worktree.path);
    let mut roots: Vec<_> = own.chain([path]).collect();
    if roots.iter().any(|root| is_same_repository(root, checkout)) {
        return Some(path.clone());
    }
    roots.extend(&card.attached_worktrees);
    folder_within_roots(checkout, &roots)
}

/// With `GIT_DIR`, git takes the current directory for the checkout, so a project may be stored there.
fn is_git_dir_set() -> bool {
    sys::variable("GIT_DIR").is_some()
}

/// Finds the project by its stored path. A repository may have a project for each of several
/// checkouts, and then the nearest checkout's project wins.
fn by_path(checkout: &Checkout, directory: &Path, paths: &[&PathBuf]) -> Option<PathBuf> {
    let may_be_inner = checkout.top.is_none() || is_git_dir_set();
    let inner = (directory.ancestors())
        .take_while(|folder| may_be_inner && folder.starts_with(&checkout.home));
    let mut nearest = inner
        .chain(checkout.top.as_deref())
        .chain([&*checkout.home]);
    let most_durable = || {
        let others = paths
            .iter()
            .filter(|path| is_same_repository(path, checkout));
        others
            .min_by_key(|path| (!path.exists(), is_card_worktree(path)))
            .map(|path| path.as_path())
    };
    let found = nearest.find(|folder| paths.iter().any(|path| path == folder));
    found.or_else(most_durable).map(Into::into)
}

/// Finds the project by its cards' folders. This is for a project whose path is no longer a
/// repository, as when that worktree was removed.
fn by_cards(
    checkout: &Checkout,
    projects: &[ProjectView],
    person: &str,
    daemon: &mut Daemon,
) -> Option<PathBuf> {
    let is_unclear = |project: &&ProjectView| {
        GitDir::of_folder(&project.path).is_none() && !checkout.home.starts_with(&project.path)
    };
    let found = projects.iter().filter(is_unclear).find(|project| {
        let is_gone = !project.path.exists();
        let works_here = |card: &CardView| {
            let own = card.worktree.iter().map(|worktree| &worktree.path);
            let started_in = (card.attached_worktrees.iter())
                .filter(|top| is_gone && card.directory.starts_with(top));
            card.owner == person
                && own
                    .chain(started_in)
                    .any(|top| is_same_repository(top, checkout))
        };
        let cards = daemon.cards(Some(project.key.clone()), true);
        cards.is_ok_and(|cards| cards.iter().any(works_here))
    });
    found.map(|project| project.path.clone())
}

/// For a repository that is nested in a project's folder: its home or its checkout, whichever is
/// inside one of `roots`.
fn folder_within_roots(checkout: &Checkout, roots: &[&PathBuf]) -> Option<PathBuf> {
    let mut folders = [&checkout.home].into_iter().chain(&checkout.top);
    let found = folders.find(|folder| roots.iter().any(|root| folder.starts_with(root)));
    found.cloned()
}

/// Whether `folder` is a checkout or the git directory of the same repository. Anyone can write a
/// `.git` file that names it, so the repository must list the folder, or have the same owner.
fn is_same_repository(folder: &Path, checkout: &Checkout) -> bool {
    let repository = &checkout.git_dir;
    let owner = |path: &Path| path.symlink_metadata().map(|found| found.uid()).ok();
    let is_listed = || repository.worktrees().iter().any(|(_, top)| top == folder);
    match GitDir::of_folder(folder) {
        Some(found) if found.common != repository.common => false,
        Some(_) => owner(folder) == owner(&repository.common) || is_listed(),
        None => !folder.exists() && is_listed(),
    }
}
