//! The context that a rule runs in, and the changes and effects that it produces.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::agent::{Entry, EntryKind, HostOrder, Origin};
use super::delivery::event::Event;
use super::delivery::history::{DeliveryOutcome, HistoryEntry};
use super::delivery::notification::{NotificationKind, Reach};
use super::ids::{CardId, Ids, Uid, WaitId, WorkerId};
use super::limits::Limits;
use super::time::{Moment, Now};
use super::wait::{Wait, WaitEnd};

/// Finds the zone that a value of `TZ` names, or else the machine's.
pub type TimeZones = fn(Option<&str>) -> TimeZone;

/// The context of one input to one card.
pub struct Step<'a> {
    pub now: Now,
    pub limits: &'a Limits,
    pub ids: &'a mut Ids,
    pub time_zones: TimeZones,
    pub changes: Vec<Change>,
    pub effects: Vec<Effect>,
    pub transcript: Vec<Entry>,
    /// Tells the engine to check for a hand-off, which needs the card's project.
    pub turn_succeeded: bool,
}

/// A change to the card's stored events or history.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    AddEvent(Event),
    CountRepeat { sequence: i64 },
    DeleteEventsThrough(i64),
    DeleteEventsOf { wait: WaitId, after: i64 },
    Record(HistoryEntry),
}

/// An effect outside this card. Nothing leaves the daemon before the changes are committed.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    StartHost(WorkerId),
    Order(WorkerId, HostOrder),
    Dismiss(WorkerId),
    Notify(BTreeSet<Uid>, NotificationKind, String, Reach),
    /// A delegated card's wake counts against its lead too.
    ChargeLead(CardId),
    LeadOutOfWakes(CardId, Moment),
    WaitEnded(Box<Wait>, WaitEnd),
}

impl<'a> Step<'a> {
    pub fn new(now: Now, limits: &'a Limits, ids: &'a mut Ids, time_zones: TimeZones) -> Self {
        Self {
            now,
            limits,
            ids,
            time_zones,
            changes: Vec::new(),
            effects: Vec::new(),
            transcript: Vec::new(),
            turn_succeeded: false,
        }
    }

    pub fn order(&mut self, host: WorkerId, order: HostOrder) {
        self.effects.push(Effect::Order(host, order));
    }

    pub fn transcribe(&mut self, kind: EntryKind, text: impl Into<String>) {
        let entry = Entry::new(self.now.wall, kind, text.into());
        self.transcript.push(entry.sanitized());
    }

    /// Adds Stib's own remark to the transcript.
    pub fn note(&mut self, text: impl Into<String>) {
        self.transcribe(EntryKind::Note, text);
    }

    pub fn transcribe_message(&mut self, origin: Origin, text: String) {
        let (kind, from) = match origin {
            Origin::Stib => (EntryKind::FollowUp, None),
            _ => (EntryKind::Message, Some(origin)),
        };
        let entry = Entry::new(self.now.wall, kind, text);
        self.transcript.push(Entry { from, ..entry }.sanitized());
    }

    pub fn record(&mut self, outcome: DeliveryOutcome) {
        let at = self.now.wall;
        self.changes
            .push(Change::Record(HistoryEntry { at, outcome }));
    }
}
