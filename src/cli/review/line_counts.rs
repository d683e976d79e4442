//! How much cards have changed since their bases.

use std::fs::{self, File};
use std::io::{self, Read};
use std::num::NonZero;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use super::repositories::Repositories;
use super::work::Work;
use crate::api::replies::CardView;
use crate::cli::worktrees::located::{is_own, recorded_git_dir};
use crate::sys::git::changes::{Status, total_lines};
use crate::sys::git::layout::GitDir;

/// How much of a card's new files is read. The rest count as files without lines.
const NEW_FILES: usize = 1000;
const NEW_BYTES: u64 = 16 << 20;
/// Git takes a file for binary if it has a NUL among this many bytes at its start.
const SNIFFED_BYTES: usize = 8000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LineCounts {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// Some of the changes are not committed, so a merge needs `--commit`.
    pub has_uncommitted: bool,
    /// The card has commits, and all of its work is in the branch that it started from, or in one
    /// that the person has checked out.
    pub is_merged: bool,
}

/// One result for each card: `None` for a card that is not the caller's own, or has no worktree to read.
pub fn count_lines(cards: &[&CardView]) -> Vec<Option<LineCounts>> {
    let (repositories, next) = (Repositories::for_list(), AtomicUsize::new(0));
    let results: Vec<_> = cards.iter().map(|_| OnceLock::new()).collect();
    let count_rest = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(card) = cards.get(index) else { break };
            results[index].get_or_init(|| count(&work_of(card, &repositories)?).ok());
        }
    };
    // The threads mostly wait for git, so there are more of them than cores.
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    std::thread::scope(|threads| {
        for _ in 1..cards.len().min(2 * cores) {
            threads.spawn(count_rest);
        }
        count_rest();
    });
    results
        .into_iter()
        .map(|result| result.into_inner().flatten())
        .collect()
}

/// This does not search the repository's list of worktrees, which would take quadratic time.
fn work_of<'a>(card: &CardView, repositories: &'a Repositories) -> Option<Work<'a>> {
    let top = &card.worktree.as_ref().filter(|_| is_own(card))?.path;
    let linked = || GitDir::of_checkout(top).filter(|found| !found.common.starts_with(top));
    let git_dir = recorded_git_dir(card).or_else(linked)?;
    let top = Some(&**top).filter(|top| top.exists());
    Work::read(card, git_dir, top, ("HEAD", None), repositories).ok()
}

fn count(work: &Work) -> io::Result<LineCounts> {
    let is_new = |status| matches!(status, Status::Untracked | Status::Repository);
    let tracked = match work.uncommitted.iter().all(|change| is_new(change.status)) {
        true => work.committed()?,
        false => work.files.count(&work.history.start, None)?,
    };
    let new = work
        .uncommitted
        .iter()
        .filter(|change| change.status == Status::Untracked);
    let new: Vec<_> = new
        .filter_map(|change| Some(work.top.as_ref()?.join(&change.path)))
        .collect();
    let mut budget = NEW_BYTES;
    let new_lines = new
        .iter()
        .take(NEW_FILES)
        .flat_map(|file| lines_of(file, &mut budget));
    let (added, removed) = total_lines(&tracked);
    let has_uncommitted = !work.uncommitted.is_empty();
    Ok(LineCounts {
        files: tracked.len() + new.len(),
        added: added + new_lines.sum::<usize>(),
        removed,
        has_uncommitted,
        is_merged: !has_uncommitted && work.is_merged(&tracked).unwrap_or(false),
    })
}

/// The lines that git would count in a new file. Reads at most `budget` bytes, and takes them off it.
fn lines_of(file: &Path, budget: &mut u64) -> io::Result<usize> {
    if !fs::symlink_metadata(file)?.is_file() {
        // Git stores a symbolic link as one line.
        return Ok(1);
    }
    let mut bytes = Vec::new();
    *budget -= File::open(file)?.take(*budget).read_to_end(&mut bytes)? as u64;
    if bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0) {
        return Ok(0);
    }
    let is_unended = bytes.last().is_some_and(|byte| *byte != b'\n');
    Ok(memchr::memchr_iter(b'\n', &bytes).count() + usize::from(is_unended))
}
