//! Stib's record of the squashes that it has made. Git keeps none, so it would merge the same work
//! again, and miss what the card has taken back since.

use std::io;

use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::history;
use super::work::Work;
use crate::sys::git::Git;

/// The file in a worktree's git directory that lists its squashes, oldest first.
const RECORD: &str = "stib-squashes.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Squash {
    /// The last of the card's commits that it took in.
    pub source: String,
    pub commit: String,
}

impl Work<'_> {
    fn squashes(&self) -> Vec<Squash> {
        self.git_dir.read_record(RECORD)
    }

    pub fn record_squash(&self, squash: Squash) -> io::Result<()> {
        // A card whose worktree git has forgotten cannot go on.
        if !self.git_dir.is_linked() {
            return Ok(());
        }
        let mut all = self.squashes();
        all.push(squash);
        self.git_dir.write_record(RECORD, &all)
    }

    /// Those of `squashes` that `tips` have. Most cards have none, and then no log is read.
    fn found_in(&self, tips: &[String], mut squashes: Vec<Squash>) -> io::Result<Vec<Squash>> {
        if !squashes.is_empty() {
            let log = self.log(tips)?;
            squashes.retain(|squash| log.iter().any(|entry| entry.commit == squash.commit));
        }
        Ok(squashes)
    }

    /// Whether `tips` have a squash of Stib's that took in the card's last commit.
    pub fn has_recorded_squash_in(&self, tips: &[String]) -> io::Result<bool> {
        let mut squashes = self.squashes();
        squashes.retain(|squash| squash.source == self.history.head);
        Ok(!self.found_in(tips, squashes)?.is_empty())
    }

    /// The newest squash of the card's commits that `destination` has, and has not reverted.
    pub fn last_squash_in(&self, destination: &Destination) -> io::Result<Option<Squash>> {
        let (git, tip) = (Git::of(&self.git_dir.own), &destination.head);
        let squashes = self.found_in(std::slice::from_ref(tip), self.squashes())?;
        if squashes.is_empty() {
            return Ok(None);
        }
        let unmerged = history::list(&git, &self.history.head, &[tip])?;
        let has_source = |squash: &Squash| {
            (unmerged.lines()).any(|line| line.split(' ').next() == Some(&squash.source))
        };
        for squash in squashes.into_iter().rev().filter(has_source) {
            // If reverting the squash would change nothing, it has been reverted already.
            let before = git.tree(&format!("{}^", squash.commit))?;
            let reverted =
                self.files
                    .merge_as(&before, &[std::slice::from_ref(&squash.commit)], tip)?;
            if reverted.first().and_then(|it| it.tree()) != Some(&destination.tree) {
                return Ok(Some(squash));
            }
        }
        Ok(None)
    }
}
