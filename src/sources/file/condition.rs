//! What each look means for one wait. There is no I/O here: what was seen and the time go in.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::look::Seen;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::delivery::event::EventKind;
use crate::model::text::clean_line;
use crate::model::time::format_time;
use crate::model::wait::health::Trouble;
use crate::model::wait::source::{Finished, SourceStatus};

/// A file that has not changed for this long counts as written.
const QUIET_TIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Exists,
    Gone,
    Changed,
}

/// The stored checkpoint of a `--changed` wait: what was there at its first look.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Baseline {
    fingerprint: Option<u64>,
}

#[derive(Debug)]
pub struct Condition {
    pub path: PathBuf,
    goal: Goal,
    armed_at: Timestamp,
    baseline: Option<Baseline>,
    /// The fingerprint of a file that may still be being written, and when it was first seen.
    unsettled: Option<(u64, Instant)>,
    has_reported: bool,
}

impl Condition {
    pub fn new(path: PathBuf, goal: Goal, order: &WatchOrder) -> Self {
        Self {
            path,
            goal,
            armed_at: order.armed_at,
            baseline: Baseline::deserialize(&order.checkpoint).ok(),
            unsettled: None,
            has_reported: false,
        }
    }

    pub fn needs_entries(&self) -> bool {
        self.goal != Goal::Gone
    }

    /// When a file that is left alone will count as written.
    pub fn settles_at(&self) -> Option<Instant> {
        self.unsettled.map(|(_, since)| since + QUIET_TIME)
    }

    /// `is_local` says that the file's times are on this machine's clock. `None` leaves the first
    /// report until it is known whether a file that has just been written is complete.
    pub fn judge(
        &mut self,
        seen: io::Result<Seen>,
        is_local: bool,
        now: Instant,
        wall: Timestamp,
    ) -> Option<Report> {
        let is_first = !std::mem::replace(&mut self.has_reported, true);
        let seen = match seen {
            Ok(seen) => seen,
            Err(error) => {
                self.unsettled = None;
                return Some(self.failed(&error, wall));
            }
        };

        let time = format_time(seen.changed_at);
        let standing = seen.fingerprint.map_or("does not exist", |_| "exists");
        Some(match (self.goal, seen.fingerprint) {
            (Goal::Exists, Some(fingerprint)) => {
                let is_being_written = self
                    .unsettled
                    .is_some_and(|(before, _)| before != fingerprint);
                let earlier = self.unsettled.filter(|_| !is_being_written);
                let (_, since) = *self.unsettled.insert(earlier.unwrap_or((fingerprint, now)));
                let is_old = is_local
                    && seen
                        .changed_at
                        .checked_add(QUIET_TIME)
                        .is_ok_and(|quiet| quiet <= wall);
                match (is_old && is_first) || now >= since + QUIET_TIME {
                    true => self.happened(&format!("exists, unchanged since {time}")),
                    false if is_first && !is_being_written => {
                        self.has_reported = false;
                        return None;
                    }
                    false => self.waiting("exists, and is still being written"),
                }
            }
            (Goal::Gone, None) => self.happened(&format!(
                "does not exist, and has not since {time} or earlier"
            )),
            (Goal::Exists, None) | (Goal::Gone, Some(_)) => {
                self.unsettled = None;
                self.waiting(standing)
            }
            // The first look that works can come long after the caller was told that the wait is armed.
            (Goal::Changed, Some(_))
                if self.baseline.is_none()
                    && is_local
                    && self.armed_at < seen.changed_at
                    && seen.changed_at <= wall =>
            {
                self.happened(&format!("changed at {time}"))
            }
            (Goal::Changed, fingerprint) => match (
                self.baseline
                    .get_or_insert(Baseline { fingerprint })
                    .fingerprint,
                fingerprint,
            ) {
                (before, now) if before == now => self.waiting(&format!("{standing}, unchanged")),
                (None, _) => self.happened("was created"),
                (_, None) => self.happened("was removed"),
                _ => self.happened(&format!("changed at {time}")),
            },
        })
    }

    pub fn failed(&self, error: &io::Error, wall: Timestamp) -> Report {
        let why = format!("cannot look at {}: {error}", self.path.display());
        if error.kind() == io::ErrorKind::InvalidFilename {
            return last_report(format!("{why}. Give a shorter name"), Finished::Impossible);
        }
        let mut report = self.waiting("cannot look");
        report.status.trouble = Some(Trouble::new(wall, &why, false));
        report
    }

    fn waiting(&self, summary: &str) -> Report {
        let status = SourceStatus {
            summary: summary.into(),
            ..SourceStatus::default()
        };
        Report {
            checkpoint: json!(self.baseline),
            status,
            ..Report::default()
        }
    }

    fn happened(&self, news: &str) -> Report {
        last_report(
            format!("{} {news}", self.path.display()),
            Finished::Happened(Value::Null),
        )
    }
}

fn last_report(text: String, finished: Finished) -> Report {
    // A file's name may have line breaks in it.
    let events = vec![(EventKind::Notice, clean_line(&text))];
    Report {
        events,
        finished: Some(finished),
        ..Report::default()
    }
}
