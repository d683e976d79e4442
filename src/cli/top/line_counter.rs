//! Deciding when to count a card's changed lines. Counting runs git, so it is done only for cards
//! on the screen, and again only for those whose files may have changed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::api::replies::CardView;
use crate::model::ids::CardId;

/// The pause before a card whose agent is at work is counted again.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(5);

/// What tells that a card's files may have changed. A merge moves it to another column.
#[derive(Debug, PartialEq)]
struct Stamp {
    ended_at: Option<Timestamp>,
    is_settled: bool,
    is_done: bool,
    column: String,
}

#[derive(Debug, Default)]
pub struct LineCounter {
    counted: BTreeMap<CardId, Stamp>,
    is_counting: bool,
    /// When the cards whose agents are at work may be counted again.
    recount_at: Option<Instant>,
}

impl LineCounter {
    /// Those of `shown` to count now. If there are any, no more are due until [`Self::finish`].
    pub fn start(&mut self, shown: Vec<&CardView>, now: Instant) -> Vec<CardView> {
        if self.is_counting {
            return Vec::new();
        }
        let is_time = self.recount_at.take_if(|at| *at <= now).is_some();
        let is_due = |card: &&CardView| {
            let stamp = Stamp {
                ended_at: card.ended_at,
                is_settled: card.settled,
                is_done: card.done,
                column: card.column.clone(),
            };
            let has_changed = self.counted.get(&card.id) != Some(&stamp);
            self.counted.insert(card.id, stamp);
            let is_at_work = card.live && !card.settled && !card.state.needs_person();
            has_changed || (is_time && is_at_work)
        };
        let with_worktrees = shown.into_iter().filter(|card| card.worktree.is_some());
        let due: Vec<CardView> = with_worktrees.filter(is_due).cloned().collect();
        self.is_counting = !due.is_empty();
        if !self.is_counting {
            self.finish(now);
        }
        due
    }

    pub fn finish(&mut self, now: Instant) {
        self.is_counting = false;
        self.recount_at.get_or_insert(now + RECOUNT_INTERVAL);
    }

    /// Makes every card due, after something that the daemon does not report.
    pub fn forget(&mut self) {
        self.counted.clear();
    }
}
