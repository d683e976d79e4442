//! Stib's record of the squashes that it has made. Git keeps none, so it would merge the same work
//! again, and miss what the card has taken back since.

use std::fs;
use std::io;

use serde::{Deserialize, Serialize};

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
        let file = Some(self.git_dir.own.join(RECORD)).filter(|file| file.is_file());
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        file.and_then(read).unwrap_or_default()
    }

    pub fn record_squash(&self, squash: Squash) -> io::Result<()> {
        // A card whose worktree git has forgotten cannot go on.
        if !self.git_dir.is_linked() {
            return Ok(());
        }
        let mut all = self.squashes();
        all.push(squash);
        let file = tempfile::NamedTempFile::new_in(&self.git_dir.own)?;
        serde_json::to_writer(&file, &all)?;
        file.persist(self.git_dir.own.join(RECORD))?;
        Ok(())
    }

    /// Whether `tips` have a squash of Stib's that took in the card's last commit.
    pub fn has_recorded_squash_in(&self, tips: &[String]) -> io::Result<bool> {
        let mut squashes = self.squashes();
        squashes.retain(|squash| squash.source == self.history.head);
        if squashes.is_empty() {
            return Ok(false);
        }
        let log = self.log(tips)?;
        let is_in_log = |squash: &Squash| log.iter().any(|entry| entry.commit == squash.commit);
        Ok(squashes.iter().any(is_in_log))
    }

    /// The newest squash of the card's commits that the commit `tip` has, and has not reverted.
    pub fn last_squash_in(&self, tip: &str) -> io::Result<Option<Squash>> {
        let git = Git::of(&self.git_dir.own);
        let (log, unmerged) = (
            self.log(&[tip.into()])?,
            history::list(&git, &self.history.head, &[tip])?,
        );
        let has_source = |squash: &Squash| {
            (unmerged.lines()).any(|line| line.split(' ').next() == Some(&squash.source))
        };
        for squash in self.squashes().into_iter().rev().filter(has_source) {
            if log.iter().any(|entry| entry.commit == squash.commit) {
                let before = git.tree(&format!("{}^", squash.commit))?;
                let reverted =
                    self.files
                        .merge_as(&before, &[std::slice::from_ref(&squash.commit)], tip)?;
                if reverted.first().and_then(|it| it.tree()) != Some(&git.tree(tip)?) {
                    return Ok(Some(squash));
                }
            }
        }
        Ok(None)
    }
}
