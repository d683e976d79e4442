//! All cards' branches of one repository, read at once. Starting git for each card's history would
//! take a fifth of the time of a list.

use std::collections::HashMap;
use std::io;

use super::history::{self, Commits, History};
use crate::cli::worktrees::naming::BRANCH_PREFIX;
use crate::sys::git::Git;

pub struct CardBranches {
    /// The last commit of each branch, by its full name.
    tips: HashMap<String, String>,
    /// The parents of each commit that no target has.
    unmerged: HashMap<String, String>,
}

impl CardBranches {
    pub fn read(git: &Git, targets: &[String]) -> io::Result<Self> {
        let pairs = |listing: String| {
            let pairs = listing.lines().filter_map(|line| line.split_once(' '));
            HashMap::from_iter(pairs.map(|(key, value)| (key.into(), value.into())))
        };
        let format = "--format=%(refname) %(objectname)";
        let tips = git.run(&[
            "for-each-ref",
            format,
            &format!("refs/heads/{BRANCH_PREFIX}"),
        ])?;
        let targets: Vec<_> = targets.iter().map(String::as_str).collect();
        let unmerged = history::list(git, &format!("--branches={BRANCH_PREFIX}*"), &targets)?;
        Ok(Self {
            tips: pairs(tips),
            unmerged: pairs(unmerged),
        })
    }

    /// The history of `branch`, if that is `base` with nothing but unmerged commits in a row on top.
    pub fn straight_history(&self, branch: &str, base: &str) -> Option<History> {
        let head = self.tips.get(branch)?;
        // The parents of a merge are no commit's id, so the row ends there.
        let mut row = std::iter::successors(Some(head), |commit| self.unmerged.get(*commit));
        Some(History {
            head: head.clone(),
            start: base.into(),
            commits: match row.position(|commit| commit == base)? {
                0 => Commits::None,
                _ => Commits::Unmerged,
            },
        })
    }
}
