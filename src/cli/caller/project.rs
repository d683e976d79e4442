//! Finding the project that a repository already has. The daemon knows a project by one path, which
//! may be any checkout of the repository, and git cannot name them all from each other.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::api::replies::{CardView, ProjectView, Status};

use crate::cli::worktrees::naming::is_a_cards;
use crate::client::daemon::Daemon;
use crate::sys;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::layout::GitDir;

/// The path by which the daemon finds the project of `checkout`, if that may be another than its home.
pub fn project_path(checkout: &Checkout, directory: &Path, key: Option<&str>) -> Option<PathBuf> {
    let is_ordinary = checkout.git_dir.own == checkout.home.join(".git");
    if is_ordinary && checkout.top.as_ref() == Some(&checkout.home) && !is_named_by_variable() {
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
        .or_else(|| key.and_then(|_| within(checkout, &[paths, earlier].concat())))
}

/// An agent's cards go to its own project, from any folder in which its card may run commands.
fn for_agent(checkout: &Checkout, card: &CardView, project: &ProjectView) -> Option<PathBuf> {
    let path = project.earlier_path.as_ref().unwrap_or(&project.path);
    let own = card.worktree.iter().map(|worktree| &worktree.path);
    let mut roots: Vec<_> = own.chain([path]).collect();
    if roots.iter().any(|root| belongs(root, checkout)) {
        return Some(path.clone());
    }
    roots.extend(&card.attached_worktrees);
    within(checkout, &roots)
}

/// With `GIT_DIR`, git takes the current directory for the checkout, so a project may be stored there.
fn is_named_by_variable() -> bool {
    sys::variable("GIT_DIR").is_some()
}

/// A repository may have a project for each of several checkouts, and then each keeps its own.
fn by_path(checkout: &Checkout, directory: &Path, paths: &[&PathBuf]) -> Option<PathBuf> {
    let may_be_inner = checkout.top.is_none() || is_named_by_variable();
    let inner = (directory.ancestors())
        .take_while(|folder| may_be_inner && folder.starts_with(&checkout.home));
    let mut nearest = inner
        .chain(checkout.top.as_deref())
        .chain([&*checkout.home]);
    let most_lasting = || {
        let others = paths.iter().filter(|path| belongs(path, checkout));
        others
            .min_by_key(|path| (!path.exists(), is_a_cards(path)))
            .map(|path| path.as_path())
    };
    let found = nearest.find(|folder| paths.iter().any(|path| path == folder));
    found.or_else(most_lasting).map(Into::into)
}

/// A project whose path says nothing, as when that worktree was removed, is known by its cards.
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
            card.owner == person && own.chain(started_in).any(|top| belongs(top, checkout))
        };
        let cards = daemon.cards(Some(project.key.clone()), true);
        cards.is_ok_and(|cards| cards.iter().any(works_here))
    });
    found.map(|project| project.path.clone())
}

/// For a repository that only lies in a project: the one of its folders that does.
fn within(checkout: &Checkout, roots: &[&PathBuf]) -> Option<PathBuf> {
    let mut folders = [&checkout.home].into_iter().chain(&checkout.top);
    let found = folders.find(|folder| roots.iter().any(|root| folder.starts_with(root)));
    found.cloned()
}

/// Whether `folder` is a checkout or the git directory of the same repository. Anyone can write a
/// `.git` file that names it, so the repository must list the folder, or have the same owner.
fn belongs(folder: &Path, checkout: &Checkout) -> bool {
    let repository = &checkout.git_dir;
    let owner = |path: &Path| path.symlink_metadata().map(|found| found.uid()).ok();
    let is_listed = || repository.worktrees().iter().any(|(_, top)| top == folder);
    match GitDir::of_folder(folder) {
        Some(found) if found.common != repository.common => false,
        Some(_) => owner(folder) == owner(&repository.common) || is_listed(),
        None => !folder.exists() && is_listed(),
    }
}
