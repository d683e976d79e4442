//! A card's base: where in its repository it started.

use std::io;

use serde::de::DeserializeOwned;

use super::commits::reflog;
use crate::api::calls::{Call, Run};
use crate::api::replies::CardView;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Base;
use crate::sys::git::Git;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::layout::GitDir;

/// The base of a card that works in `checkout` itself. `None` if that has no commit.
pub fn of_checkout(checkout: &Checkout) -> Option<Base> {
    let base = at(&checkout.git_dir, None).ok()??;
    // JSON has no other paths.
    base.git_dir.to_str().is_some().then_some(base)
}

/// The base at the commit that `name` stands for, or else at HEAD. `None` if there is no such commit.
pub(super) fn at(git_dir: &GitDir, name: Option<&str>) -> io::Result<Option<Base>> {
    let git = Git::of(&git_dir.own);
    // Git would take such a name for an option, or for a commit to leave out.
    if name.is_some_and(|name| name.starts_with(['-', '^'])) {
        return Ok(None);
    }
    let Some(commit) = git.commit(name.unwrap_or("HEAD"))? else {
        return Ok(None);
    };
    let branch = match name {
        Some(name) => Some(git.run(&["rev-parse", "--symbolic-full-name", name])?),
        None => git_dir.branch(),
    };
    Ok(Some(Base {
        commit,
        branch: branch.filter(|name| is_branch(name)),
        git_dir: git_dir.own.clone(),
    }))
}

fn is_branch(name: &str) -> bool {
    name.starts_with("refs/heads/") || name.starts_with("refs/remotes/")
}

/// Makes the call that creates a card. A daemon of the last release knows no base, so it is asked
/// again without one.
pub fn call_with<R: DeserializeOwned>(
    daemon: &mut Daemon,
    run: Run,
    call: impl Fn(Run) -> Call,
) -> Result<R, Failure> {
    match daemon.call(&call(run.clone())) {
        Err(failure) if failure.error.message.contains("unknown field `base`") => {
            daemon.call(&call(Run { base: None, ..run }))
        }
        reply => reply,
    }
}

/// The commit that the card started from. For a card that has no record of it, the reflog of its
/// branch may still tell.
pub fn commit_of(card: &CardView, git: &Git) -> Option<String> {
    let recorded = card.base.as_ref().map(|base| base.commit.clone());
    let logged = || {
        let branch = format!("refs/heads/{}", card.worktree.as_ref()?.branch);
        let log = reflog(git, "--format=%H %gs", &branch).ok()?;
        let (commit, _) = log.lines().last()?.split_once(" branch: Created from ")?;
        Some(commit.to_owned())
    };
    // The daemon stores what a caller sends, and git must not take that for an option.
    (recorded.or_else(logged)).filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// The full name of the branch that the card started from.
pub fn branch_of(card: &CardView) -> Option<String> {
    card.base
        .as_ref()?
        .branch
        .clone()
        .filter(|name| is_branch(name))
}
