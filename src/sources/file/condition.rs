//! What each look means for one wait.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::look::{Seen, look};
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::time::format_time;
use crate::sources::paths::{Looked, PathWait, shown};
use crate::sys::clock::wall_time;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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
    path: PathBuf,
    goal: Goal,
    armed_at: Timestamp,
    baseline: Option<Baseline>,
    /// The fingerprint of a file that may still be being written, and when it was first seen.
    unsettled: Option<(u64, Instant)>,
    has_reported: bool,
}

impl PathWait for Condition {
    fn path(&self) -> &Path {
        &self.path
    }

    fn look(&mut self, is_watched: bool) -> Looked {
        let seen = look(&self.path, self.goal != Goal::Gone);
        Looked {
            report: self.judge(seen, is_watched, Instant::now(), wall_time()),
            again_at: self.unsettled.map(|(_, since)| since + QUIET_TIME),
        }
    }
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

    /// Turns a look into a report. `is_local` says that the file's times are known to be on this
    /// machine's clock. `None` holds back the first report until it is known whether a file that has
    /// just been written is complete.
    fn judge(
        &mut self,
        seen: io::Result<Seen>,
        is_local: bool,
        now: Instant,
        wall: Timestamp,
    ) -> Option<Report> {
        let report = match seen {
            Err(error) => {
                self.unsettled = None;
                self.failed(&error)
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

    fn failed(&self, error: &io::Error) -> Report {
        let why = format!("cannot look at {}: {error}", shown(&self.path));
        match error.kind() {
            io::ErrorKind::InvalidFilename => {
                Report::impossible(format!("{why}. Give a shorter name"))
            }
            _ => Report::failing(&why, false),
        }
    }

    fn waiting(&self, summary: &str) -> Report {
        Report::waiting(summary).with_checkpoint(self.baseline)
    }

    fn happened(&self, news: &str) -> Report {
        Report::happened(format!("{} {news}", shown(&self.path)))
    }
}
