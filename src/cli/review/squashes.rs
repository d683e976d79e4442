//! Recognising work that a branch has got without the card's commits: by a squash, a rebase or a
//! cherry-pick.

use std::collections::HashSet;
use std::io;

use super::history::History;
use super::work::Work;
use crate::sys::git::Git;
use crate::sys::git::changes::FileCount;
use crate::sys::git::merging::{LogEntry, Merged};

/// How many commits are tried, from each end of a branch's log, as the one that squashed a card's work.
const TRIED_COMMITS: usize = 25;

impl Work<'_> {
    /// Whether `tips` have had all that the card has committed, which has changed the files `changed`.
    /// This looks for a commit to which a merge of the card would add nothing. The tips alone cannot
    /// tell, since later commits may have changed the same lines.
    pub fn is_squashed_into(&self, tips: &[String], changed: &[FileCount]) -> io::Result<bool> {
        if self.has_recorded_squash_in(tips)? {
            return Ok(true);
        }
        // Commits that undo each other would look merged anywhere.
        if changed.is_empty() {
            return Ok(false);
        }
        let log = self.log(tips)?;
        let candidates = candidates(&log, changed);
        let ids: Vec<_> = candidates.iter().map(|entry| &*entry.commit).collect();
        let mut results = candidates
            .iter()
            .zip(self.files.merge_trees(&ids, &self.history.head)?);
        match results.rfind(|(entry, merged)| merged.tree() == Some(&entry.tree)) {
            Some((squash, _)) => Ok(!self.has_what_was_taken_back(squash, tips)?),
            None => Ok(false),
        }
    }

    /// Whether the branch of `squash` has something that the card has taken back. A merge from the
    /// card's start would not show that, so this merges from each of its earlier commits.
    fn has_what_was_taken_back(&self, squash: &LogEntry, tips: &[String]) -> io::Result<bool> {
        let History { head, start, .. } = &self.history;
        let earlier = self.descendants(start, std::slice::from_ref(head), &["--skip=1"])?;
        if earlier.is_empty() {
            return Ok(false);
        }
        let bases: Vec<_> = earlier.iter().map(std::slice::from_ref).collect();
        let merge_into = |tree| self.files.merge_as(tree, &bases, head);
        let is_same = |merged: &Merged| merged.tree() == Some(&squash.tree);
        if !merge_into(&squash.tree)?.iter().all(is_same) {
            return Ok(true);
        }
        // The branch may have squashed more of the card since. A conflict there tells nothing.
        let options = ["--max-count=1", "--no-commit-header", "--format=%T"];
        let Some(newest) = self.descendants(&squash.commit, tips, &options)?.pop() else {
            return Ok(false);
        };
        let differs = |merged: &Merged| merged.tree().is_some_and(|tree| *tree != newest);
        Ok(merge_into(&newest)?.iter().any(differs))
    }

    /// Git's lines for the commits of `tips` that descend from `commit`, newest first.
    fn descendants(
        &self,
        commit: &str,
        tips: &[String],
        options: &[&str],
    ) -> io::Result<Vec<String>> {
        let mut arguments = vec![
            "rev-list",
            "--ignore-missing",
            "--topo-order",
            "--ancestry-path",
        ];
        arguments.extend(
            options
                .iter()
                .copied()
                .chain(tips.iter().map(String::as_str)),
        );
        arguments.extend(["--not", commit, "--"]);
        let listing = Git::of(&self.git_dir.own).run(&arguments)?;
        Ok(listing.lines().map(String::from).collect())
    }
}

/// The commits of `log` that may have squashed the changes to the files `changed`, oldest first.
fn candidates<'a>(log: &'a [LogEntry], changed: &[FileCount]) -> Vec<&'a LogEntry> {
    let paths: HashSet<_> = changed.iter().map(|file| &file.path).collect();
    // No commit can have the work before each of its files has been changed.
    let (mut unchanged, mut candidates) = (paths.clone(), Vec::new());
    for (newer, entry) in log.iter().enumerate().rev() {
        for path in &entry.paths {
            unchanged.remove(path);
        }
        let is_related = newer == 0 || entry.paths.iter().any(|path| paths.contains(path));
        candidates.extend((unchanged.is_empty() && is_related).then_some(entry));
    }
    if candidates.len() > 2 * TRIED_COMMITS {
        candidates.drain(TRIED_COMMITS..candidates.len() - TRIED_COMMITS);
    }
    candidates
}
