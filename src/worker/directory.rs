//! The directory that an agent or a monitor's command starts in.

use std::io;
use std::path::{Path, PathBuf};

use crate::api::workers::{Assignment, RunDirectories};
use crate::model::card::Substitutes;
use crate::sys::Context;

pub fn for_agent(assignment: &Assignment) -> io::Result<PathBuf> {
    let (setup, substitutes) = (&assignment.setup, &assignment.substitutes);
    if let Some(found) = first_existing(&setup.directory, substitutes)? {
        return Ok(found);
    }
    let Some(lost) = &substitutes.worktree else {
        return resolve(&assignment.fallback);
    };
    // No fallback here: in the project's path the agent would edit the person's own checkout.
    let own = setup.worktree.as_ref().filter(|own| own.path == *lost);
    let branch = own.map_or("BRANCH", |own| &own.branch);
    let path = lost.to_string_lossy();
    Err(io::Error::other(format!(
        "{}. Bring it back with `git worktree add --force {} {branch}` in the repository, and then \
         `stib send {} TEXT`",
        deleted(lost),
        shlex::try_quote(&path).unwrap_or_default(),
        assignment.card
    )))
}

/// The directory for a monitor's command, and whether the command has had to leave its worktree.
pub fn for_command(place: &RunDirectories) -> io::Result<(PathBuf, bool)> {
    let substitutes = &place.substitutes;
    match (
        first_existing(&place.directory, substitutes)?,
        &substitutes.worktree,
    ) {
        (Some(found), _) => Ok((found, false)),
        (None, Some(lost)) if substitutes.is_agents_worktree => {
            Err(io::Error::other(deleted(lost)))
        }
        (None, lost) => Ok((resolve(&place.fallback)?, lost.is_some())),
    }
}

fn deleted(worktree: &Path) -> String {
    format!("its worktree {} was deleted", worktree.display())
}

fn first_existing(wanted: &Path, substitutes: &Substitutes) -> io::Result<Option<PathBuf>> {
    let vanished = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
    let others = substitutes.folders.iter().map(PathBuf::as_path);
    for folder in [wanted].into_iter().chain(others) {
        match resolve(folder) {
            Err(error) if vanished.contains(&error.kind()) => {}
            found => return found.map(Some),
        }
    }
    Ok(None)
}

/// Whether a resolved `directory` is in one of `roots`. A link may have been put in its path since the
/// daemon checked it.
pub fn is_inside(directory: &Path, roots: &[PathBuf]) -> bool {
    let mut roots = roots.iter().filter_map(|root| root.canonicalize().ok());
    roots.any(|root| directory.starts_with(root))
}

pub fn resolve(folder: &Path) -> io::Result<PathBuf> {
    folder.canonicalize().context(folder.display())
}
