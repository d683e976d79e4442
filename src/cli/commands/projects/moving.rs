//! Changing a project's path after its repository has moved, and linking its worktrees to the new
//! path.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::lookup::InProject;
use crate::api::calls::Call;
use crate::api::replies::{CardView, OneProject, ProjectView};

use crate::cli::folders;
use crate::cli::worktrees::repair;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::layout::GitDir;

pub fn set(
    project: Option<String>,
    key: Option<String>,
    typed: &Path,
) -> Result<OneProject, Failure> {
    // A worktree's `.git` is a file.
    let given = match folders::resolve(typed) {
        Err(error) if error.kind() == ErrorKind::NotADirectory && typed.ends_with(".git") => {
            folders::resolve(&typed.with_file_name("."))?
        }
        found => found?,
    };
    let project = InProject { project }.find()?;
    let mut daemon = Daemon::find()?;
    let checkout = Checkout::around_moved(&given);
    let path = match &checkout {
        Some(checkout) => folders::require_utf8(path_for(&project, checkout, &mut daemon)?)?,
        None => given,
    };
    let changed = daemon.call(&Call::SetProject {
        project: project.key,
        key,
        path: Some(path.clone()),
    })?;
    if let Some(checkout) = checkout {
        let old = project.earlier_path.unwrap_or(project.path);
        repair::after_move(&checkout.git_dir, &old, &path);
    }
    Ok(changed)
}

pub fn accept(project: ProjectView) -> Result<OneProject, Failure> {
    let accepted: OneProject = Daemon::find()?.call(&Call::AcceptProject {
        project: project.key,
    })?;
    let new = &accepted.project.path;
    if let Some(repository) = GitDir::of_folder(new) {
        repair::after_move(
            &repository,
            &project.earlier_path.unwrap_or(project.path),
            new,
        );
    }
    Ok(accepted)
}

/// Chooses the project's new path. That is the repository's home, with two exceptions for a home
/// that has no files to work on. The given checkout is used if the old path was a checkout, since
/// the cards need one, or if another project already has the home as its path.
fn path_for(
    project: &ProjectView,
    checkout: &Checkout,
    daemon: &mut Daemon,
) -> Result<PathBuf, Failure> {
    let home = &checkout.home;
    let is_checkout = Checkout::around(home).is_some_and(|home| home.top.is_some());
    let Some(top) = checkout.top.as_ref().filter(|_| !is_checkout) else {
        return Ok(home.clone());
    };
    if *top == project.path || checkout.git_dir.recorded_top().as_ref() == Some(&project.path) {
        return Ok(top.clone());
    }
    let projects = daemon.projects()?;
    let is_taken = (projects.iter()).any(|other| other.key != project.key && other.path == *home);
    let cards = daemon.cards(Some(project.key.clone()), true)?;
    let in_path = |folder: &PathBuf| folder.starts_with(&project.path);
    let holds_worktrees = cards
        .iter()
        .any(|card| card.attached_worktrees.iter().any(in_path));
    let was_checkout =
        !holds_worktrees && cards.iter().any(|card: &CardView| in_path(&card.directory));
    Ok(if is_taken || was_checkout { top } else { home }.clone())
}
