//! Telling a card's own commits from those that it started with, or has taken from other branches.

use std::collections::{BTreeSet, HashSet};
use std::io;

use crate::cli::worktrees::commits::reflog;
use crate::cli::worktrees::naming::BRANCH_PREFIX;
use crate::sys::git::Git;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Commits {
    None,
    /// Some of them are on no target branch. Their changes may be there, by a squash.
    Unmerged,
    Merged,
}

pub struct History {
    /// The card's last commit, or the one that it stands on.
    pub head: String,
    /// The commit that the card's changes are measured from: its base, or the newest commit that it
    /// has since merged or rebased on.
    pub start: String,
    pub commits: Commits,
}

/// A commit's id, and its parents'.
type Commit<'a> = (&'a str, Vec<&'a str>);

impl History {
    /// Reads the history of the ref `tip`. `targets` are revisions, and may name branches that are gone.
    pub fn read(git: &Git, tip: &str, base: Option<&str>, targets: &[String]) -> io::Result<Self> {
        let others: Vec<_> = targets.iter().map(String::as_str).chain(base).collect();
        let listing = list(git, tip, &others)?;
        let unmerged = parse(&listing);
        let (head, commits) = match unmerged.first() {
            Some((head, _)) => (Some((*head).into()), Commits::Unmerged),
            None => (git.commit(tip)?, Commits::Merged),
        };
        let head = head.ok_or_else(|| io::Error::other(format!("{tip} names no commit")))?;
        let mut own = unmerged.clone();
        let starts_at = |base: &str| outer_parents(&unmerged).into_iter().eq([base]);
        let since_base;
        if let Some(base) = base.filter(|base| *base != head && !starts_at(base)) {
            // Targets have some of the commits, and only the reflog tells which of those the card has made.
            since_base = list(git, &head, &[base])?;
            let log = reflog(git, "--format=%H %gs", tip)?;
            let steps = log.lines().filter_map(|line| line.split_once(' '));
            let made = steps.filter(|(_, step)| adds_own(step)).map(|(id, _)| id);
            let ids: HashSet<_> = made.chain(unmerged.iter().map(|(id, _)| *id)).collect();
            // The reflog has only the last of the commits that a lead takes from one of its cards.
            let is_unknown = log.is_empty() || log.contains(&format!(" merge {BRANCH_PREFIX}"));
            own = parse(&since_base);
            own.retain(|(id, _)| ids.contains(id) || (is_unknown && unmerged.is_empty()));
        }
        if own.is_empty() {
            return Ok(Self {
                start: head.clone(),
                head,
                commits: Commits::None,
            });
        }
        Self::with(git, &head, &own, base, commits)
    }

    fn with(
        git: &Git,
        head: &str,
        own: &[Commit],
        base: Option<&str>,
        commits: Commits,
    ) -> io::Result<Self> {
        let start = match &Vec::from_iter(outer_parents(own))[..] {
            [] => base
                .ok_or_else(|| io::Error::other("its commits share no history with any branch"))?
                .into(),
            [one] => (*one).into(),
            several => git.run(&[&["merge-base", head], several].concat())?,
        };
        Ok(Self {
            head: head.into(),
            start,
            commits,
        })
    }
}

/// The commits that `tip` has and `others` have not, newest first, each on a line with its parents.
pub fn list(git: &Git, tip: &str, others: &[&str]) -> io::Result<String> {
    let options = ["rev-list", "--ignore-missing", "--topo-order", "--parents"];
    git.run(&[&options[..], &[tip, "--not"], others, &["--"]].concat())
}

/// The parents of `commits` that are not among them.
fn outer_parents<'a>(commits: &[Commit<'a>]) -> BTreeSet<&'a str> {
    let ids: HashSet<_> = commits.iter().map(|(id, _)| *id).collect();
    let parents = commits
        .iter()
        .flat_map(|(_, parents)| parents.iter().copied());
    parents.filter(|id| !ids.contains(id)).collect()
}

fn parse(listing: &str) -> Vec<Commit<'_>> {
    let lines = listing.lines().map(|line| line.split(' '));
    lines
        .filter_map(|mut ids| Some((ids.next()?, ids.collect())))
        .collect()
}

/// Whether a step in the reflog has made a commit, and did not just move to one.
fn adds_own(step: &str) -> bool {
    let (action, result) = step.split_once(": ").unwrap_or((step, ""));
    let moves = ["", "branch", "checkout", "reset"].contains(&action)
        || ["(start)", "(finish)", "(abort)"]
            .iter()
            .any(|end| action.ends_with(end))
        || (!action.starts_with("commit") && result.to_lowercase().starts_with("fast-forward"));
    !moves
}
