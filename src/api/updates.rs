//! A watcher's queue of updates. So that no event is lost, each wait has one update in flight,
//! which is resent until it is acknowledged. Later reports are merged into the next update.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::workers::WatchOrder;
use crate::model::delivery::backoff::doubled;
use crate::model::delivery::event::EventKind;
use crate::model::ids::WaitId;
use crate::model::time::Moment;
use crate::model::wait::health::Trouble;
use crate::model::wait::source::{Finished, SourceStatus, UPDATE_EVENTS, UPDATE_NOTICES, Update};

const FIRST_RESEND: Duration = Duration::from_secs(2);
const SLOWEST_RESEND: Duration = Duration::from_secs(60);

/// A source's report about one wait.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub events: Vec<(EventKind, String)>,
    /// See [`Update::notices`].
    pub notices: Vec<String>,
    /// Covers these events and all before them. Null keeps the previous one.
    pub checkpoint: Value,
    pub status: SourceStatus,
    pub finished: Option<Finished>,
}

impl Report {
    /// A report that the wait goes on, with what was last seen.
    pub fn waiting(summary: impl Into<String>) -> Self {
        let status = SourceStatus {
            summary: summary.into(),
            ..SourceStatus::default()
        };
        Self {
            status,
            ..Self::default()
        }
    }

    /// A report that the source cannot check the wait, and will try again.
    pub fn failing(why: &str, needs_person: bool) -> Self {
        let trouble = Trouble::new(crate::sys::clock::wall_time(), why, needs_person);
        let mut report = Self::waiting(&trouble.text);
        report.status.trouble = Some(trouble);
        report
    }

    /// The last report of a wait whose condition is met.
    pub fn happened(text: String) -> Self {
        Self::last(text, Finished::Happened(Value::Null))
    }

    /// The last report of a wait whose condition can never be met. As a first report, it refuses the wait.
    pub fn impossible(text: String) -> Self {
        Self::last(text, Finished::Impossible)
    }

    fn last(text: String, finished: Finished) -> Self {
        Self {
            events: vec![(EventKind::Notice, text)],
            finished: Some(finished),
            ..Self::default()
        }
    }

    pub fn with_checkpoint(self, checkpoint: impl Serialize) -> Self {
        Self {
            checkpoint: json!(checkpoint),
            ..self
        }
    }
}

#[derive(Debug)]
pub struct UpdateQueue {
    wait: WaitId,
    last_seq: u64,
    /// The status of the latest report, and the latest checkpoint as text, which takes less memory.
    status: Option<SourceStatus>,
    checkpoint: String,
    /// The first update is in flight, if `sent` is set.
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
            status: order
                .summary
                .as_ref()
                .map(|summary| Report::waiting(summary).status),
            checkpoint: order.checkpoint.to_string(),
            updates: VecDeque::new(),
            sent: None,
            is_finished: false,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// How many updates the daemon has yet to store.
    pub fn unstored(&self) -> usize {
        self.updates.len()
    }

    /// When [`Self::take_due`] has an update. That is `now` for one that was never sent.
    pub fn due(&self, now: Moment) -> Option<Moment> {
        self.updates.front()?;
        Some(self.resend_at().unwrap_or(now))
    }

    /// Queues a report, unless it says nothing new. It may have up to [`UPDATE_EVENTS`] events and
    /// [`UPDATE_NOTICES`] notices.
    pub fn push(&mut self, mut report: Report) {
        // Continuing trouble keeps its start time, so that it does not count as a change.
        if let Some(trouble) = &mut report.status.trouble
            && let Some(status) = &self.status
            && let Some(earlier) = &status.trouble
        {
            trouble.since = trouble.since.min(earlier.since);
        }
        let checkpoint = (!report.checkpoint.is_null()).then(|| report.checkpoint.to_string());
        let checkpoint = checkpoint.filter(|checkpoint| *checkpoint != self.checkpoint);
        let is_new = !report.events.is_empty()
            || !report.notices.is_empty()
            || report.finished.is_some()
            || checkpoint.is_some()
            || self.status.as_ref() != Some(&report.status);
        if self.is_finished || !is_new {
            return;
        }
        if let Some(checkpoint) = checkpoint {
            self.checkpoint = checkpoint;
        }
        (self.status, self.is_finished) = (Some(report.status.clone()), report.finished.is_some());
        let is_last_unsent = self.updates.len() > usize::from(self.sent.is_some());
        let has_room = |last: &Update| {
            is_last_unsent
                && last.events.len() + report.events.len() <= UPDATE_EVENTS
                && last.notices.len() + report.notices.len() <= UPDATE_NOTICES
        };
        if self.updates.back().is_some_and(has_room)
            && let Some(merged) = self.updates.pop_back()
        {
            report.events.splice(..0, merged.events);
            report.notices.splice(..0, merged.notices);
            if report.checkpoint.is_null() {
                report.checkpoint = merged.checkpoint;
            }
        }
        self.last_seq += 1;
        let update = Update {
            wait: self.wait,
            seq: self.last_seq,
            events: report.events,
            notices: report.notices,
            checkpoint: report.checkpoint,
            status: report.status,
            finished: report.finished,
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

    /// Handles the daemon's notice that it has stored the updates up to `seq`. If that excludes the
    /// update in flight, the daemon had no room for it earlier, and wants it resent now.
    pub fn acknowledge(&mut self, seq: u64, now: Moment) {
        match self.updates.front() {
            Some(first) if first.seq <= seq => {
                self.updates.pop_front();
                // An idle wait keeps no buffer.
                self.updates.shrink_to_fit();
                self.sent = None;
            }
            _ => self.sent = self.sent.map(|(_, times)| (now, times)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_sent_in_order_until_it_is_acknowledged() {
        let mut queue = UpdateQueue::new(&WatchOrder {
            id: WaitId(1),
            kind: "file".into(),
            spec: Value::Null,
            armed_at: jiff::Timestamp::UNIX_EPOCH,
            directory: "/".into(),
            environment: Default::default(),
            seq: 7,
            checkpoint: Value::Null,
            summary: None,
            messages_from_people: 0,
        });
        for number in 0..200 {
            let events = vec![(EventKind::Notice, number.to_string())];
            queue.push(Report {
                events,
                checkpoint: number.into(),
                ..Report::default()
            });
        }
        let (mut now, mut stored) = (Moment(0), Vec::new());
        while let Some(lost) = queue.take_due(now).cloned() {
            assert_eq!(queue.take_due(now), None);
            now = queue.resend_at().unwrap();
            assert_eq!(queue.take_due(now), Some(&lost));
            stored.extend(lost.events.into_iter().map(|(_, text)| text));
            assert!(lost.seq > 7 && lost.checkpoint == stored.len() - 1);
            queue.acknowledge(lost.seq, now);
        }
        assert_eq!(
            stored,
            Vec::from_iter((0..200).map(|number| number.to_string()))
        );
    }
}
