//! A card's undelivered events. The events are rows in the store; this is the account of them.

use std::collections::BTreeMap;

use super::event::{Event, EventKind, Sender};
use super::history::DeliveryOutcome;
use crate::model::ids::{FollowUpId, WaitId};
use crate::model::step::{Change, Step};
use crate::model::time::Moment;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub events: usize,
    pub bytes: usize,
}

impl Tally {
    fn of(event: &Event) -> Self {
        let bytes = event.text.len();
        Self { events: 1, bytes }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            events: self.events + other.events,
            bytes: self.bytes + other.bytes,
        }
    }
}

type Tallies = BTreeMap<WaitId, Tally>;

fn add(tallies: &mut Tallies, wait: WaitId, more: Tally) {
    let tally = tallies.entry(wait).or_default();
    *tally = tally.plus(more);
}

fn total(tallies: &Tallies) -> Tally {
    tallies
        .values()
        .copied()
        .fold(Tally::default(), Tally::plus)
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outbox {
    pub last_sequence: i64,
    /// Events up to here have been put in a follow-up.
    pub sent_through: i64,
    pub unsent: Tallies,
    /// When the unsent events may start to go out.
    pub collect_until: Option<Moment>,
    /// Kept until a turn that carried it has ended well.
    pub follow_up: Option<FollowUp>,
    /// Goes with the next follow-up, and starts none.
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FollowUp {
    pub id: FollowUpId,
    pub included: Tallies,
    /// Waits that were removed during its turn. Their events are not sent again.
    pub withdrawn: BTreeMap<WaitId, String>,
    pub failures: usize,
    /// `None` while a turn carries it.
    pub retry_at: Option<Moment>,
    pub note: Option<String>,
}

impl FollowUp {
    pub fn events(&self) -> usize {
        total(&self.included).events
    }
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.follow_up.is_none()
    }

    /// What each wait has undelivered, in a follow-up or not.
    pub fn undelivered(&self) -> Tallies {
        let mut tallies = self.unsent.clone();
        for (wait, tally) in self.follow_up.iter().flat_map(|sent| &sent.included) {
            add(&mut tallies, *wait, *tally);
        }
        tallies
    }

    pub fn total(&self) -> Tally {
        total(&self.undelivered())
    }

    /// How many of a wait's events are undelivered.
    pub fn events_of(&self, wait: WaitId) -> usize {
        self.undelivered()
            .get(&wait)
            .map_or(0, |tally| tally.events)
    }

    pub fn has_unsent(&self, wait: WaitId) -> bool {
        self.unsent.contains_key(&wait)
    }

    pub fn is_unsent(&self, sequence: i64) -> bool {
        sequence > self.sent_through
    }

    /// Queues an event and returns its place in the order.
    pub fn push(&mut self, sender: &Sender, kind: EventKind, text: String, step: &mut Step) -> i64 {
        self.last_sequence += 1;
        let event = Event {
            sequence: self.last_sequence,
            at: step.now.wall,
            wait: sender.wait,
            source: sender.name.clone(),
            kind,
            text,
            repeats: 0,
            audience: sender.audience.clone(),
        };
        add(&mut self.unsent, sender.wait, Tally::of(&event));
        self.collect_until
            .get_or_insert(step.now.steady + step.limits.delivery.window);
        step.changes.push(Change::AddEvent(event));
        self.last_sequence
    }

    /// Makes a new follow-up of `events`, which are the oldest ones.
    pub fn begin_follow_up(&mut self, id: FollowUpId, events: &[Event]) {
        let mut included = Tallies::new();
        for event in events {
            add(&mut included, event.wait, Tally::of(event));
            self.sent_through = event.sequence;
        }
        self.unsent.retain(|wait, left| {
            let taken = included.get(wait).copied().unwrap_or_default();
            left.events -= taken.events;
            // A notice that replaces an unreadable event may be longer than that event was.
            left.bytes = left.bytes.saturating_sub(taken.bytes);
            left.events > 0
        });
        self.end_collection_if_empty();
        self.follow_up = Some(FollowUp {
            id,
            included,
            withdrawn: BTreeMap::new(),
            failures: 0,
            retry_at: None,
            note: self.note.take(),
        });
    }

    /// The turn that carried the follow-up ended well.
    pub fn confirm_follow_up(&mut self, step: &mut Step) {
        if let Some(follow_up) = self.follow_up.take() {
            step.changes
                .push(Change::DeleteEventsThrough(self.sent_through));
            step.record(DeliveryOutcome::Delivered {
                follow_up: follow_up.id,
                events: follow_up.events(),
                sources: follow_up.included.into_keys().collect(),
            });
        }
    }

    /// The turn that carried the follow-up did not end well: keeps it to send again at `retry_at`.
    pub fn keep_follow_up(&mut self, retry_at: Moment, reason: &str, step: &mut Step) {
        let Some(follow_up) = &mut self.follow_up else {
            return;
        };
        follow_up.retry_at = Some(retry_at);
        step.record(DeliveryOutcome::Failed {
            follow_up: follow_up.id,
            events: follow_up.events(),
            reason: reason.into(),
        });
        for (wait, reason) in std::mem::take(&mut follow_up.withdrawn) {
            self.drop_events_of(wait, &reason, step);
        }
    }

    /// Drops a wait's events, on record, and returns how many. Those that the agent is reading at
    /// this moment count as delivered if its turn ends well.
    pub fn drop_events_of(&mut self, wait: WaitId, reason: &str, step: &mut Step) -> usize {
        let mut events = self.unsent.remove(&wait).unwrap_or_default().events;
        let mut after = self.sent_through;
        if let Some(follow_up) = &mut self.follow_up {
            if follow_up.retry_at.is_none() {
                follow_up.withdrawn.insert(wait, reason.into());
            } else {
                events += follow_up.included.remove(&wait).unwrap_or_default().events;
                after = 0;
            }
        }
        self.follow_up
            .take_if(|follow_up| follow_up.included.is_empty());
        self.end_collection_if_empty();
        if events > 0 {
            let reason = reason.into();
            step.changes.push(Change::DeleteEventsOf { wait, after });
            step.record(DeliveryOutcome::Dropped {
                wait,
                events,
                reason,
            });
        }
        events
    }

    /// Takes the tallies afresh from `events`, which are all that the card has stored.
    pub fn recount(&mut self, events: &[Event]) {
        let (mut unsent, mut included) = (Tallies::new(), Tallies::new());
        for event in events {
            let tallies = match self.is_unsent(event.sequence) {
                true => &mut unsent,
                false => &mut included,
            };
            add(tallies, event.wait, Tally::of(event));
        }
        self.unsent = unsent;
        if let Some(follow_up) = &mut self.follow_up {
            follow_up.included = included;
        }
        self.end_collection_if_empty();
    }

    fn end_collection_if_empty(&mut self) {
        if self.unsent.is_empty() {
            self.collect_until = None;
        }
    }
}
