//! What a rule is given beside its card, and what it hands back.

use super::agent::{Entry, EntryKind, HostOrder};
use super::history::{Happening, Record};
use super::ids::{Ids, WaitId, WorkerId};
use super::limits::Limits;
use super::outbox::Event;
use super::time::Now;

/// The context of one input to one card.
pub struct Step<'a> {
    pub now: Now,
    pub limits: &'a Limits,
    pub ids: &'a mut Ids,
    pub changes: Vec<Change>,
    pub effects: Vec<Effect>,
    pub transcript: Vec<Entry>,
}

/// A change to what is stored beside the card's own record.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    AddEvent(Event),
    CountRepeat { sequence: i64 },
    DeleteEventsThrough(i64),
    DeleteEventsOf { wait: WaitId, after: i64 },
    Record(Record),
}

/// Something to do once the changes are committed.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    StartHost(WorkerId),
    Order(WorkerId, HostOrder),
    Dismiss(WorkerId),
    /// Something that the card's owner should hear of.
    Alert(String),
}

impl<'a> Step<'a> {
    pub fn new(now: Now, limits: &'a Limits, ids: &'a mut Ids) -> Self {
        Self {
            now,
            limits,
            ids,
            changes: Vec::new(),
            effects: Vec::new(),
            transcript: Vec::new(),
        }
    }

    pub fn transcribe(&mut self, kind: EntryKind, text: impl Into<String>) {
        let (at, text) = (self.now.wall, text.into());
        self.transcript.push(Entry { at, kind, text }.made_safe());
    }

    pub fn record(&mut self, happening: Happening) {
        let at = self.now.wall;
        self.changes.push(Change::Record(Record { at, happening }));
    }

    pub fn alert(&mut self, text: String) {
        self.transcribe(EntryKind::Note, text.clone());
        self.effects.push(Effect::Alert(text));
    }
}
