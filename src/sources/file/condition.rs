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

    /// Turns a look into a report. `is_local` says that the file's times are known to be on this
    /// machine's clock. `None` holds back the first report until it is known whether a file that has
    /// just been written is complete.
    pub fn judge(
        &mut self,
        seen: io::Result<Seen>,
        is_local: bool,
        now: Instant,
        wall: Timestamp,
    ) -> Option<Report> {
        let report = match seen {
            Err(error) => {
                self.unsettled = None;
                self.failed(&error, wall)
            }
            Ok(seen) => match self.goal {
                Goal::Exists => self.judge_exists(seen, is_local, now, wall)?,
                Goal::Gone => self.judge_gone(seen),
                Goal::Changed => self.judge_changed(seen, is_local, wall),
            },
        };
        self.has_reported = true;
        Some(report)
    }

    fn judge_exists(
        &mut self,
        seen: Seen,
        is_local: bool,
        now: Instant,
        wall: Timestamp,
    ) -> Option<Report> {
        let Some(fingerprint) = seen.fingerprint else {
            self.unsettled = None;
            return Some(self.waiting("does not exist"));
        };
        let (since, is_being_written) = match self.unsettled {
            Some((before, since)) if before == fingerprint => (since, false),
            earlier => (now, earlier.is_some()),
        };
        self.unsettled = Some((fingerprint, since));
        let quiet_at = seen.changed_at.checked_add(QUIET_TIME);
        let is_old = is_local && quiet_at.is_ok_and(|quiet| quiet <= wall);
        if (is_old && !self.has_reported) || now >= since + QUIET_TIME {
            let time = format_time(seen.changed_at);
            return Some(self.happened(&format!("exists, unchanged since {time}")));
        }
        (self.has_reported || is_being_written)
            .then(|| self.waiting("exists, and is still being written"))
    }

    fn judge_gone(&self, seen: Seen) -> Report {
        if seen.fingerprint.is_some() {
            return self.waiting("exists");
        }
        let time = format_time(seen.changed_at);
        self.happened(&format!(
            "does not exist, and has not since {time} or earlier"
        ))
    }

    fn judge_changed(&mut self, seen: Seen, is_local: bool, wall: Timestamp) -> Report {
        let Seen {
            fingerprint,
            changed_at,
        } = seen;
        let changed = format!("changed at {}", format_time(changed_at));
        // The first look that works can come long after the caller was told that the wait is armed.
        let is_since_arming = is_local && self.armed_at < changed_at && changed_at <= wall;
        if self.baseline.is_none() && fingerprint.is_some() && is_since_arming {
            return self.happened(&changed);
        }
        let baseline = *self.baseline.get_or_insert(Baseline { fingerprint });
        match (baseline.fingerprint, fingerprint) {
            (None, None) => self.waiting("does not exist, unchanged"),
            (None, Some(_)) => self.happened("was created"),
            (Some(_), None) => self.happened("was removed"),
            (Some(before), Some(now)) if before == now => self.waiting("exists, unchanged"),
            (Some(_), Some(_)) => self.happened(&changed),
        }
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
