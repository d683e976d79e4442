//! One wait's search of a log: the matching lines that it has found and not yet reported.

use serde_json::Value;

use crate::api::updates::Report;
use crate::model::delivery::event::EventKind;
use crate::model::refusal::Refusal;
use crate::model::wait::source::{Finished, UPDATE_EVENTS};
use crate::sources::lines::{CarriageReturn, Matcher};

pub struct Search {
    matcher: Matcher,
    once: bool,
    found: Vec<(EventKind, String)>,
}

impl Search {
    pub fn new(pattern: &str, once: bool) -> Result<Self, Refusal> {
        let matcher = Matcher::new("--match", pattern, CarriageReturn::Text)?;
        Ok(Self {
            matcher,
            once,
            found: Vec::new(),
        })
    }

    /// Searches whole lines until a report is full. Returns the offset of the last searched line's end.
    pub fn feed(&mut self, block: &[u8]) -> usize {
        let room = self.capacity() - self.found.len();
        let mut last = 0;
        for (line, end) in self.matcher.matches(block).take(room) {
            self.found.push((EventKind::Output, line));
            last = end;
        }
        if self.is_full() { last } else { block.len() }
    }

    fn capacity(&self) -> usize {
        if self.once { 1 } else { UPDATE_EVENTS }
    }

    pub fn is_full(&self) -> bool {
        self.found.len() == self.capacity()
    }

    pub fn has_found(&self) -> bool {
        !self.found.is_empty()
    }

    /// Moves the lines that were found into `report`.
    pub fn report(&mut self, report: Report) -> Report {
        let finished = (self.once && self.has_found()).then_some(Finished::Happened(Value::Null));
        Report {
            events: std::mem::take(&mut self.found),
            finished,
            ..report
        }
    }
}
