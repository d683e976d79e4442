//! A watcher's side of the promise that no event is lost: each wait has one update under way, which
//! is sent again until the daemon acknowledges it. What the source reports meanwhile is merged into
//! the next.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::workers::WatchOrder;
use crate::model::delivery::backoff::doubled;
use crate::model::delivery::event::EventKind;
use crate::model::ids::WaitId;
use crate::model::time::Moment;
use crate::model::wait::health::Trouble;
use crate::model::wait::source::{Finished, SourceStatus, UPDATE_EVENTS, Update};

const FIRST_RESEND: Duration = Duration::from_secs(2);
const SLOWEST_RESEND: Duration = Duration::from_secs(60);

/// What a source has to say of one wait.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub events: Vec<(EventKind, String)>,
    /// Covers these events and all before them.
    pub checkpoint: Value,
    pub status: SourceStatus,
    pub finished: Option<Finished>,
}

impl Report {
    /// Says that the source cannot even start on a wait, and keeps the checkpoint of its `order`.
    pub fn failing(order: &WatchOrder, why: &str, needs_person: bool) -> Self {
        let trouble = Trouble::new(crate::sys::clock::wall_time(), why, needs_person);
        let status = SourceStatus {
            summary: trouble.text.clone(),
            details: Value::Null,
            trouble: Some(trouble),
        };
        Self {
            checkpoint: order.checkpoint.clone(),
            status,
            ..Self::default()
        }
    }
}

#[derive(Debug)]
pub struct UpdateQueue {
    wait: WaitId,
    last_seq: u64,
    /// The checkpoint and status of the latest report.
    latest: Option<(Value, SourceStatus)>,
    /// The first is under way, if `sent` is set.
    updates: VecDeque<Update>,
    /// When to send the first update again, and how often it has been sent.
    sent: Option<(Moment, usize)>,
    is_finished: bool,
}

impl UpdateQueue {
    pub fn new(order: &WatchOrder) -> Self {
        Self {
            wait: order.id,
            last_seq: order.seq,
            latest: None,
            updates: VecDeque::new(),
            sent: None,
            is_finished: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Queues a report, unless it says nothing new. It may have up to [`UPDATE_EVENTS`] events.
    pub fn push(&mut self, mut report: Report) {
        // Trouble that goes on is no news.
        if let (
            Some(trouble),
            Some((
                _,
                SourceStatus {
                    trouble: Some(earlier),
                    ..
                },
            )),
        ) = (&mut report.status.trouble, &self.latest)
        {
            trouble.since = trouble.since.min(earlier.since);
        }
        let latest = Some((report.checkpoint.clone(), report.status.clone()));
        let is_new =
            !report.events.is_empty() || report.finished.is_some() || latest != self.latest;
        if self.is_finished || !is_new {
            return;
        }
        (self.latest, self.is_finished) = (latest, report.finished.is_some());
        let is_last_unsent = self.updates.len() > usize::from(self.sent.is_some());
        let has_room = |last: &mut Update| {
            is_last_unsent && last.events.len() + report.events.len() <= UPDATE_EVENTS
        };
        if let Some(merged) = self
            .updates
            .back_mut()
            .is_some_and(has_room)
            .then(|| self.updates.pop_back())
            .flatten()
        {
            report.events.splice(..0, merged.events);
        }
        self.last_seq += 1;
        let Report {
            events,
            checkpoint,
            status,
            finished,
        } = report;
        let update = Update {
            wait: self.wait,
            seq: self.last_seq,
            events,
            checkpoint,
            status,
            finished,
        };
        self.updates.push_back(update.sanitized());
    }

    /// The update to send now, for the first time or again.
    pub fn take_due(&mut self, now: Moment) -> Option<&Update> {
        let update = self.updates.front()?;
        let (due, times) = self.sent.unwrap_or((now, 0));
        (due <= now).then(|| {
            self.sent = Some((
                now + doubled(FIRST_RESEND, times + 1).min(SLOWEST_RESEND),
                times + 1,
            ));
            update
        })
    }

    pub fn resend_at(&self) -> Option<Moment> {
        self.sent.map(|(due, _)| due)
    }

    /// The daemon has stored the updates up to `seq`. If that is not the one under way, the daemon
    /// had no room for it, and now asks for it again.
    pub fn acknowledge(&mut self, seq: u64, now: Moment) {
        match self.updates.front() {
            Some(first) if first.seq <= seq => {
                self.updates.pop_front();
                self.sent = None;
            }
            _ => self.sent = self.sent.map(|(_, times)| (now, times)),
        }
    }
}
