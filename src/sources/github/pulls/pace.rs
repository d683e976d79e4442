//! Decides when to poll again. No I/O and no clock.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use super::settings::Settings;
use super::snapshot::Snapshot;
use crate::model::time::{HOUR, Moment};
use crate::sources::github::actions::runs::State;
use crate::sources::github::fault::Fault;

/// An outage's pauses double until they are this many times the poll's, or `LONGEST_PAUSE`.
const MAX_GROWTH: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// Actions ends a job after this long, so a check that has run for longer has hung.
const LONGEST_CHECK: Duration = HOUR.saturating_mul(6);

#[derive(Default)]
pub struct Pace {
    /// A hash of the last snapshot, and since when it has been the same.
    unchanged: Option<(u64, Moment)>,
    interval: Option<Duration>,
    failures_in_a_row: u32,
    deletions_in_a_row: u32,
}

impl Pace {
    /// The pause after a poll. `is_urgent` says that news waits for the next one.
    pub fn after_answer(
        &mut self,
        snapshot: &Snapshot,
        is_urgent: bool,
        settings: &Settings,
        now: Moment,
    ) -> Duration {
        // Mergeability is left out, since it turns unknown whenever the base moves.
        let mut hasher = DefaultHasher::new();
        (&snapshot.head, &snapshot.checks.list, &snapshot.remarks).hash(&mut hasher);
        (
            snapshot.is_draft,
            snapshot.is_queued,
            snapshot.review_decision,
        )
            .hash(&mut hasher);
        let hash = hasher.finish();
        self.unchanged.take_if(|(before, _)| *before != hash);
        let quiet_for = now - self.unchanged.get_or_insert((hash, now)).1;

        let is_at_work = snapshot.checks.has(State::Running) && quiet_for < LONGEST_CHECK;
        let interval = match () {
            _ if is_urgent || is_at_work => settings.busy_interval,
            _ if quiet_for >= settings.quiet_after => settings.quiet_interval,
            _ if snapshot.checks.are_running() || snapshot.is_trailing => settings.busy_interval,
            _ => settings.idle_interval,
        };
        (
            self.interval,
            self.failures_in_a_row,
            self.deletions_in_a_row,
        ) = (Some(interval), 0, 0);
        interval
    }

    pub fn after_fault(&mut self, fault: &Fault, settings: &Settings) -> Duration {
        self.deletions_in_a_row = match fault {
            Fault::Deleted(..) => self.deletions_in_a_row + 1,
            _ => 0,
        };
        if let Fault::RateLimited { wait, .. } = fault {
            return *wait;
        }
        let interval = self.interval.unwrap_or(settings.busy_interval);
        let growth = 2_u32.saturating_pow(self.failures_in_a_row).min(MAX_GROWTH);
        self.failures_in_a_row += 1;
        (interval * growth).min(LONGEST_PAUSE.max(interval))
    }

    /// How many polls in a row have found the repository, and no such pull request in it.
    pub fn deletions_in_a_row(&self) -> u32 {
        self.deletions_in_a_row
    }

    /// Starts the quiet time anew, since something is likely to happen.
    pub fn expect_change(&mut self) {
        self.unchanged = None;
    }
}
