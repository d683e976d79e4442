//! Telling a card's own commits from those that it started with, or has taken from other branches.

use std::collections::{BTreeSet, HashSet};
use std::io;

use super::commits::reflog;
use super::naming::BRANCH_PREFIX;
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
        if let Some((head, _)) = unmerged.first() {
            return Self::with(git, head, &unmerged, base, Commits::Unmerged);
        }
        let head = git.commit(tip)?;
        let head = head.ok_or_else(|| io::Error::other(format!("{tip} names no commit")))?;
        if let Some(base) = base.filter(|base| *base != head) {
            // A target has all of the commits, so only the reflog tells which the card has made.
            let (listing, log) = (
                list(git, &head, &[base])?,
                reflog(git, "--format=%H %gs", tip)?,
            );
            let steps = log.lines().filter_map(|line| line.split_once(' '));
            let made: HashSet<_> = steps
                .filter(|(_, step)| adds_own(step))
                .map(|(id, _)| id)
                .collect();
            let mut own = parse(&listing);
            // The reflog has only the last of the commits that a lead takes from one of its cards.
            if !log.is_empty() && !log.contains(&format!(" merge {BRANCH_PREFIX}")) {
                own.retain(|(id, _)| made.contains(id));
            }
            if !own.is_empty() {
                return Self::with(git, &head, &own, Some(base), Commits::Merged);
            }
        }
        Ok(Self {
            start: head.clone(),
            head,
            commits: Commits::None,
        })
    }

    fn with(
        git: &Git,
        head: &str,
        own: &[Commit],
        base: Option<&str>,
        commits: Commits,
    ) -> io::Result<Self> {
        let ids: HashSet<_> = own.iter().map(|(id, _)| *id).collect();
        let parents = own.iter().flat_map(|(_, parents)| parents.iter().copied());
        let foreign: BTreeSet<_> = parents.filter(|id| !ids.contains(id)).collect();
        let start = match &Vec::from_iter(foreign)[..] {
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
