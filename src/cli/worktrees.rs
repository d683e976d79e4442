//! The git worktrees that Stib makes for cards. The caller's own process does this, since the daemon
//! sees no repository.

use std::io;
use std::path::Path;

use super::failure::Failure;
use super::place;
use super::sessions::has_own_card;
use crate::api::calls::Run;
use crate::model::card::Worktree;
use crate::sys::{self, Context, git, paths};

const SLUG_WORDS: usize = 4;
const SLUG_BYTES: usize = 32;

/// Makes a worktree from the caller's HEAD, and moves `run` to the same place in it.
pub fn add_for(run: &mut Run) -> Result<Worktree, Failure> {
    let failed = |why: String| Failure::new("WORKTREE_FAILED", why);
    let Some(repository) = &run.place.repository else {
        return Err(failed(
            "--worktree needs a git repository. Run this inside one, or leave it out".into(),
        ));
    };
    let top = run.place.worktree.as_ref().unwrap_or(repository);
    if git::run(top, &["rev-parse", "--verify", "HEAD"]).is_err() {
        return Err(failed(
            "the repository has no commit to start a worktree from. Commit something first".into(),
        ));
    }
    let words = run
        .title
        .as_deref()
        .or(run.prompt.as_deref())
        .unwrap_or_default();
    let name = format!("{}{}", slug(words), &sys::secret()?[..6]);
    let parent = paths::data_folder()
        .join("worktrees")
        .join(repository.file_name().unwrap_or_default());
    std::fs::create_dir_all(&parent).context(format_args!("cannot make {}", parent.display()))?;
    let worktree = Worktree {
        path: place::folder(&parent)?.join(&name),
        branch: format!("stib/{name}"),
    };

    // A sandboxed agent may have written the hooks, and this runs outside its sandbox.
    let hooks: &[&str] = if has_own_card() {
        &["-c", "core.hooksPath=/dev/null"]
    } else {
        &[]
    };
    let add = [
        "worktree",
        "add",
        "--quiet",
        "-b",
        &worktree.branch,
        &worktree.path.to_string_lossy(),
        "HEAD",
    ];
    git::run(top, &[hooks, &add].concat()).map_err(|error| {
        failed(format!(
            "git made no worktree: {error}. Mend that, or leave out --worktree"
        ))
    })?;

    let inner = run
        .place
        .directory
        .strip_prefix(top)
        .map(|inner| worktree.path.join(inner));
    let inner = inner.ok().and_then(|inner| place::folder(&inner).ok());
    run.place.directory = inner
        .filter(|inner| inner.starts_with(&worktree.path))
        .unwrap_or(worktree.path.clone());
    run.place.worktree = Some(worktree.path.clone());
    run.branch = Some(worktree.branch.clone());
    Ok(worktree)
}

/// The start of `text` as part of a branch's name, with a dash after each word.
fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug: String = words
        .take(SLUG_WORDS)
        .flat_map(|word| [word, "-"])
        .collect();
    slug.truncate(SLUG_BYTES);
    slug.to_ascii_lowercase()
}

/// Whether removing the worktree would lose changes, or commits that are on no branch.
pub fn has_unsaved_work(path: &Path) -> io::Result<bool> {
    let changes = git::run(path, &["status", "--porcelain", "--untracked-files=normal"])?;
    let commits = git::run(
        path,
        &[
            "rev-list",
            "-1",
            "HEAD",
            "--not",
            "--branches",
            "--remotes",
            "--tags",
        ],
    )?;
    Ok(!changes.is_empty() || !commits.is_empty())
}

/// Removes the worktree, and its branch unless that has commits of its own. Returns whether the
/// branch is kept.
pub fn remove(worktree: &Worktree, discards: bool) -> io::Result<bool> {
    let repository = git::checkout(&worktree.path)
        .ok_or_else(|| io::Error::other("git does not know it"))?
        .repository;
    if !discards && has_unsaved_work(&worktree.path)? {
        return Err(io::Error::other("it has uncommitted work"));
    }
    git::run(
        &repository,
        &[
            "worktree",
            "remove",
            "--force",
            "--",
            &worktree.path.to_string_lossy(),
        ],
    )?;
    Ok(git::run(&repository, &["branch", "--delete", "--", &worktree.branch]).is_err())
}
