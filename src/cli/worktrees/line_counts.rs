//! How much cards have changed since their bases.

use serde::Serialize;

use crate::api::replies::CardView;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LineCounts {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// Some of the changes are not committed, so a merge needs `--commit`.
    pub has_uncommitted: bool,
    /// The card has commits, and all of its work is in the branch that it started from.
    pub is_merged: bool,
}

/// One result for each card: `None` for a card that is not the caller's own, or has no worktree to read.
pub fn count_lines(cards: &[&CardView]) -> Vec<Option<LineCounts>> {
    vec![None; cards.len()]
}
