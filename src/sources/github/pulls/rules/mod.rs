//! The rules of a watch: from what has been told and a new snapshot, to events. No I/O and no clock.
//!
//! What GitHub does not know, or has refused, raises nothing and clears nothing.

pub mod feedback;
mod head;
pub mod memory;
pub mod news;

use jiff::Timestamp;

use super::options::Goal;
use super::settings::Settings;
use super::snapshot::{Part, PullState, Remark, Snapshot};
use super::trust::Policy;
use crate::model::time::Moment;
use head::HeadRules;
use memory::{Memory, Once, Standing};
use news::{Event, News, Notice};

/// All that the rules depend on, besides the memory and the snapshot.
pub struct Context<'a> {
    pub settings: &'a Settings,
    pub policy: Policy<'a>,
    pub now: Moment,
}

/// How a watch ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    GoalReached,
    Closed,
}

impl End {
    pub fn of(state: PullState, is_ready: bool, goal: Goal) -> Option<Self> {
        match state {
            PullState::Merged => Some(Self::GoalReached),
            PullState::Closed => Some(Self::Closed),
            PullState::Open => (is_ready && goal == Goal::Ready).then_some(Self::GoalReached),
        }
    }
}

impl Memory {
    /// The memory of a watch whose caller has been shown `snapshot`, so that none of it is news. What was
    /// `withheld` from the caller is left for the first poll, which tells the person.
    pub fn having_shown(snapshot: &Snapshot, withheld: &[&Remark], context: &Context) -> Self {
        let mut memory = Self::default();
        memory.follow_head(snapshot);
        HeadRules::new(&mut memory, snapshot, context).take_as_told();
        let is_known = |remark: &&Remark| withheld.iter().all(|other| other.id != remark.id);
        for remark in snapshot.remarks.iter().filter(is_known) {
            memory.seen.mark(remark, Standing::Told);
        }
        if let Some(removal) = &snapshot.removal {
            memory
                .seen
                .insert(&removal.id, "", removal.at, Standing::Told);
        }
        if [Part::Feedback, Part::MergeQueue]
            .iter()
            .any(|part| snapshot.refused.contains(part))
        {
            memory.seen.set_old_through(snapshot.date);
        }
        memory.seen.trim();
        memory
    }

    /// The memory of a watch whose caller has been shown nothing. Failures and conflicts are then news,
    /// and so is what was written after `start`.
    pub fn starting_at(start: Timestamp) -> Self {
        let mut memory = Self::default();
        memory.seen.set_old_through(start);
        memory
    }

    /// Whether the head is known to be ready.
    pub fn is_ready(&self) -> bool {
        self.head.ready_since.is_set()
            && [Once::Ready, Once::ReadyAtArming]
                .iter()
                .any(|once| self.head.told.contains(once))
    }

    /// Whether news is waiting for a later poll to confirm or complete it.
    pub fn awaits_next_poll(&self) -> bool {
        let is_ready_unconfirmed =
            self.head.ready_since.is_set() && !self.head.told.contains(&Once::Ready);
        let waiting = [
            self.head.failing_since,
            self.removal_since,
            self.partial_review_since,
        ];
        is_ready_unconfirmed || waiting.iter().any(|since| since.is_set())
    }

    /// Takes in how many messages the card has had from people. A new one releases held feedback.
    pub fn note_messages_from_people(&mut self, count: u64) {
        if std::mem::replace(&mut self.messages_from_people, count) != count {
            (self.streak, self.is_holding) = (0, false);
        }
    }

    /// Moves on to the snapshot's head. Returns false if that is an older head than is known.
    fn follow_head(&mut self, snapshot: &Snapshot) -> bool {
        if snapshot.refused.contains(&Part::Branch) && snapshot.head == self.previous_head {
            return false;
        }
        if snapshot.head != self.head.sha {
            self.previous_head = std::mem::take(&mut self.head).sha;
            self.head.sha.clone_from(&snapshot.head);
            self.head
                .told
                .extend(self.previous_head.is_empty().then_some(Once::Pushed));
        }
        self.has_had_checks |= !snapshot.checks.list.is_empty();
        true
    }
}

/// The news in `snapshot`, and the memory once that has been told.
pub fn decide<'a>(
    mut memory: Memory,
    snapshot: &'a Snapshot,
    context: &Context,
) -> (Memory, News<'a>) {
    let mut news = News::default();
    // Of a finished pull request, only what people have written is still of use.
    let has_open_head = snapshot.state == PullState::Open && memory.follow_head(snapshot);
    if has_open_head {
        news.events
            .extend(HeadRules::new(&mut memory, snapshot, context).checks_failed());
    }
    feedback::take(&mut memory, snapshot, context, &mut news);
    if !news.has_more {
        match snapshot.state {
            PullState::Merged => news.events.push(Event::Merged),
            PullState::Closed => news.events.push(Event::Closed),
            PullState::Open if has_open_head => {
                HeadRules::new(&mut memory, snapshot, context).after_feedback(&mut news)
            }
            PullState::Open => {}
        }
    }
    if !news.events.is_empty() {
        news.asides = feedback::take_asides(&mut memory, snapshot);
    }
    let refused: Vec<Part> = snapshot
        .refused
        .iter()
        .copied()
        .filter(|part| memory.refusals_told.insert(*part))
        .collect();
    news.notices
        .extend((!refused.is_empty()).then_some(Notice::Refused(refused)));
    memory.seen.trim();
    (memory, news)
}
