//! When a watch is over, and how it came out. No I/O and no clock: polls and the time go in.

use serde::{Deserialize, Serialize};

use super::record::{Gate, Outcome};
use super::runs::{Job, Run, State};
use super::settings::Settings;
use crate::model::time::Moment;

/// A run in one poll.
pub struct Sighting {
    pub run: Run,
    /// `None` if they were not asked for, or could not be had.
    pub jobs: Option<Vec<Job>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// At the usual pace.
    Poll,
    PollBy(Moment),
    PollAt(Moment),
    /// A watch that began after `since` has not had the waits that it is due.
    Settle {
        outcome: Outcome,
        since: Moment,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Inventory {
    Empty,
    AllDisabled,
    Active,
    Unreadable,
}

/// It is also the checkpoint, so a poll with no news must leave it as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub started: Moment,
    pub inventory: Option<Inventory>,
    /// Kept so that each has the same key after a restart, and is not told again.
    #[serde(default)]
    pub gates: Vec<Gate>,
    has_polled: bool,
    seen: Vec<Seen>,
    /// What the last poll came to, which one more must confirm.
    proposal: Option<Proposal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Seen {
    run: Run,
    has_current_jobs: bool,
    /// When the watch saw it fail. `None` also if it had failed before the watch began.
    failed_at: Option<Moment>,
    /// Since when the run has been open with all of its jobs over.
    idle_since: Option<Moment>,
    /// How many jobs it had when they were last fetched, which outlasts a checkpoint.
    #[serde(default)]
    job_count: usize,
    /// An attempt with a failure, from which the watch has moved on.
    earlier: Option<Run>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Proposal {
    outcome: Outcome,
    attempts: Vec<(u64, u32)>,
    at: Moment,
}

impl Verdict {
    pub fn new(started: Moment) -> Self {
        Self {
            started,
            inventory: None,
            gates: Vec::new(),
            has_polled: false,
            seen: Vec::new(),
            proposal: None,
        }
    }

    /// Every run that the watch has seen, oldest first.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.seen.iter().map(|seen| &seen.run)
    }

    pub fn earlier_attempts(&self) -> impl Iterator<Item = &Run> {
        self.seen.iter().filter_map(|seen| seen.earlier.as_ref())
    }

    pub fn wants_inventory(&self) -> bool {
        self.seen.is_empty() && self.inventory.is_none()
    }

    /// The attempt whose jobs are worth asking for, now that `run` has been sighted.
    pub fn wants_jobs(&self, run: &Run) -> Option<u32> {
        let Some(seen) = self.seen.iter().find(|seen| seen.run.id == run.id) else {
            return Some(run.attempt);
        };
        let is_final =
            seen.run.state().is_over() && seen.has_current_jobs && seen.has_only_finished_jobs();
        if seen.keeps_to_its_attempt(run) {
            return (!is_final).then_some(seen.run.attempt);
        }
        (!is_final || (run.attempt, run.state()) != (seen.run.attempt, seen.run.state()))
            .then_some(run.attempt)
    }

    /// Without the jobs that the next poll can fetch again, which keeps it small and steady.
    pub fn checkpoint(&self) -> Self {
        let mut checkpoint = self.clone();
        for seen in &mut checkpoint.seen {
            seen.has_current_jobs = false;
            seen.run.jobs.clear();
        }
        checkpoint
    }

    pub fn observe(&mut self, sightings: Vec<Sighting>, now: Moment) {
        for Sighting { run, jobs } in sightings {
            let place = self.seen.binary_search_by_key(&run.id, |seen| seen.run.id);
            let index = place.unwrap_or_else(|index| {
                self.seen.insert(index, Seen::new(run.clone()));
                index
            });
            let seen = &mut self.seen[index];
            let had_failed = match place {
                Ok(_) => seen.run.state() == State::Failed && seen.run.attempt >= run.attempt,
                Err(_) => !self.has_polled,
            };
            seen.update(run, jobs, now);
            seen.run.jobs_unknown = !seen.has_current_jobs;
            if seen.run.state() == State::Failed && !had_failed {
                seen.failed_at.get_or_insert(now);
            }
        }
        self.has_polled = true;
        let successors: Vec<_> = self.runs().map(|run| self.successor(run)).collect();
        for (seen, successor) in self.seen.iter_mut().zip(successors) {
            seen.run.superseded_by = successor;
        }
    }

    fn successor(&self, run: &Run) -> Option<u64> {
        let is_twin = |other: &&Run| {
            other.id > run.id
                && (&other.repo, other.workflow_id, &other.event)
                    == (&run.repo, run.workflow_id, &run.event)
        };
        (run.state() == State::Cancelled).then(|| self.runs().find(is_twin).map(|twin| twin.id))?
    }

    /// To be called once after each poll.
    pub fn decide(&mut self, is_single_run: bool, settings: &Settings, now: Moment) -> Next {
        let Some(outcome) = self.outcome(settings, now) else {
            self.proposal = None;
            return Next::Poll;
        };
        let attempts: Vec<_> = self.runs().map(|run| (run.id, run.attempt)).collect();
        let proposed_at = self
            .proposal
            .as_ref()
            .filter(|last| last.outcome == outcome && last.attempts == attempts)
            .map(|last| last.at);
        let at = proposed_at.unwrap_or(now);
        self.proposal = Some(Proposal {
            outcome,
            attempts,
            at,
        });
        let settle = |since| Next::Settle { outcome, since };
        let last_chance = self.started + settings.first_run_wait;
        match outcome {
            Outcome::NoRuns
                if proposed_at.is_some() && self.inventory == Some(Inventory::Empty) =>
            {
                settle(self.started)
            }
            Outcome::NoRuns if now >= last_chance => settle(self.started),
            Outcome::NoRuns => Next::PollBy(last_chance),
            Outcome::Success if is_single_run || proposed_at.is_some() => settle(now),
            Outcome::Success => Next::Poll,
            Outcome::Stalled => settle(now),
            // Jobs, logs, a retry or the run that cancelled this one may be about to show.
            _ if proposed_at.is_none() || now - at < settings.failure_grace => {
                Next::PollAt(at + settings.failure_grace)
            }
            _ => {
                let retried = self
                    .seen
                    .iter()
                    .filter(|seen| seen.run.retried_as.is_some());
                settle(
                    retried
                        .filter_map(|seen| seen.failed_at)
                        .fold(at, Moment::min),
                )
            }
        }
    }

    /// `None` while any run is still going.
    fn outcome(&self, settings: &Settings, now: Moment) -> Option<Outcome> {
        let mut worst = None;
        for seen in self
            .seen
            .iter()
            .filter(|seen| seen.run.superseded_by.is_none())
        {
            let is_stalled = seen
                .idle_since
                .is_some_and(|since| now - since >= settings.stalled_after);
            worst = worst.max(Some(match seen.run.state() {
                State::Passed | State::Skipped => Outcome::Success,
                State::Failed => Outcome::Failure,
                State::Cancelled => Outcome::Cancelled,
                State::NeedsApproval => Outcome::NeedsApproval,
                _ if is_stalled && seen.has_current_jobs => Outcome::Stalled,
                _ => return None,
            }));
        }
        worst.or(Some(Outcome::NoRuns))
    }
}

impl Seen {
    fn new(run: Run) -> Self {
        Self {
            run,
            has_current_jobs: false,
            failed_at: None,
            idle_since: None,
            job_count: 0,
            earlier: None,
        }
    }

    /// A failure that the watch saw happen stands, and a lagging server cannot turn time back.
    fn keeps_to_its_attempt(&self, sighted: &Run) -> bool {
        self.failed_at.is_some() || sighted.attempt < self.run.attempt
    }

    fn has_only_finished_jobs(&self) -> bool {
        self.run.jobs.iter().all(|job| job.state().is_over())
    }

    fn update(&mut self, run: Run, jobs: Option<Vec<Job>>, now: Moment) {
        let was_over = self.run.state().is_over();
        let is_retry = run.attempt > self.run.attempt;
        if self.keeps_to_its_attempt(&run) {
            self.run.retried_as = is_retry.then_some(run.attempt).or(self.run.retried_as);
        } else if is_retry {
            let mut earlier = std::mem::replace(&mut self.run, run);
            earlier.jobs.retain(|job| job.state() == State::Failed);
            if earlier.state() == State::Failed || !earlier.jobs.is_empty() {
                self.earlier = Some(earlier);
            }
            (self.has_current_jobs, self.idle_since) = (false, None);
        } else {
            self.run = Run {
                jobs: std::mem::take(&mut self.run.jobs),
                ..run
            };
        }
        let is_over = self.run.state().is_over();
        let Some(jobs) = jobs else {
            // Only the jobs of a run that was over already cannot have changed.
            self.has_current_jobs &= was_over && is_over;
            return;
        };
        // A whole job can come and go between two polls, as in a suspend.
        if std::mem::replace(&mut self.job_count, jobs.len()) != jobs.len() {
            self.idle_since = None;
        }
        (self.run.jobs, self.has_current_jobs) = (jobs, true);
        let is_idle = !is_over
            && self.run.state() != State::Gated
            && !self.run.jobs.is_empty()
            && self.has_only_finished_jobs();
        self.idle_since = is_idle.then(|| self.idle_since.unwrap_or(now));
    }
}
