//! Decides when a watch is over, and how it came out. No I/O and no clock: polls and the time go
//! in.

pub mod conflict;
pub mod relevance;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::{Gate, Outcome};
use super::runs::{Job, Run, State};
use super::settings::Settings;
use super::target::Target;
use super::workflows::Inventory;
use crate::model::time::{Moment, Now};
use relevance::replaces;

/// A run in one poll.
pub struct PolledRun {
    pub run: Run,
    /// `None` if the jobs were not asked for, or could not be fetched.
    pub jobs: Option<Vec<Job>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Poll again at the usual interval.
    Poll,
    PollBy(Moment),
    PollAt(Moment),
    /// The outcome is final. A watch that began after `since` has not had its full grace periods,
    /// and must go on.
    Settle {
        outcome: Outcome,
        since: Moment,
    },
}

/// The state that a verdict is decided from. It is also the checkpoint, so a poll with no news must
/// leave it unchanged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub started: Moment,
    pub inventory: Option<Inventory>,
    /// The deployments that await approval. Stored so that each keeps its key after a restart, and
    /// is not reported again.
    #[serde(default)]
    pub gates: Vec<Gate>,
    /// Since when every poll has failed.
    #[serde(default)]
    pub failing_since: Option<Timestamp>,
    /// The users that `gh` acted as, by host, when a card's watch first saw its target.
    #[serde(default)]
    pub accounts: Option<BTreeMap<String, String>>,
    /// When the wait for a first run starts, if an outage has postponed it.
    #[serde(default)]
    first_run_from: Option<Moment>,
    has_polled: bool,
    seen: Vec<TrackedRun>,
    /// The outcome of the last poll, which one more poll must confirm.
    proposal: Option<Proposal>,
}

/// A run that the watch has seen, with its history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct TrackedRun {
    run: Run,
    has_current_jobs: bool,
    /// When the watch saw the run fail. `None` also if the run had failed before the watch began.
    failed_at: Option<Moment>,
    /// Since when the run has been open with all of its jobs over.
    idle_since: Option<Moment>,
    /// How many jobs the run had at the last fetch. A checkpoint keeps this number, but not the
    /// jobs.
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
            failing_since: None,
            accounts: None,
            first_run_from: None,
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
        let counted = self.seen.iter().filter(|seen| seen.run.counts());
        counted.filter_map(|seen| seen.earlier.as_ref())
    }

    pub fn wants_inventory(&self) -> bool {
        self.seen.is_empty() && self.inventory.is_none()
    }

    /// The attempt whose jobs are worth fetching, now that a poll has returned `run`.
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

    /// A copy to store, without the jobs. The next poll fetches them again, and the copy stays
    /// small and seldom changes.
    pub fn checkpoint(&self) -> Self {
        let mut checkpoint = self.clone();
        for seen in &mut checkpoint.seen {
            seen.has_current_jobs = false;
            seen.run.jobs.clear();
        }
        checkpoint
    }

    pub fn observe(&mut self, polled_runs: Vec<PolledRun>, branch: Option<&str>, now: Moment) {
        for PolledRun { run, jobs } in polled_runs {
            let place = self.seen.binary_search_by_key(&run.id, |seen| seen.run.id);
            let index = place.unwrap_or_else(|index| {
                self.seen.insert(index, TrackedRun::new(run.clone()));
                index
            });
            let seen = &mut self.seen[index];
            let had_failed = match place {
                Ok(_) => seen.run.state() == State::Failed && seen.run.attempt >= run.attempt,
                Err(_) => !self.has_polled,
            };
            seen.update(run, jobs, now);
            if seen.run.state() == State::Failed && !had_failed {
                seen.failed_at.get_or_insert(now);
            }
        }
        self.has_polled = true;
        let has_own_runs = self.runs().any(|run| !run.unrelated);
        let successor = |seen: &TrackedRun| {
            self.successor(&seen.run, branch)
                .filter(|_| seen.failed_at.is_none())
        };
        let successors: Vec<_> = self.seen.iter().map(successor).collect();
        for (seen, successor) in self.seen.iter_mut().zip(successors) {
            seen.run.superseded_by = successor;
            seen.run.ignored = seen.run.unrelated && has_own_runs;
            seen.run.jobs_unknown = !seen.has_current_jobs && !seen.run.ignored;
        }
    }

    fn successor(&self, run: &Run, branch: Option<&str>) -> Option<u64> {
        let newer = self.runs().find(|other| replaces(other, run, branch));
        newer.map(|newer| newer.id)
    }

    /// Ends an outage. Its time counts towards no verdict, and GitHub gets as long again to catch up.
    pub fn resume(&mut self, now: Now) {
        let Some(since) = self.failing_since.take() else {
            return;
        };
        let outage = now.steady - now.steady_at(since);
        let put_off = |start: Moment| (start + 2 * outage).min(now.steady);
        self.first_run_from = Some(put_off(self.first_run_from.unwrap_or(self.started)));
        for seen in &mut self.seen {
            seen.idle_since = seen.idle_since.map(put_off);
        }
    }

    /// Decides what to do next. Must be called once after each poll.
    pub fn decide(&mut self, target: &Target, settings: &Settings, now: Moment) -> Next {
        let Some(outcome) = self.outcome(settings, now) else {
            self.proposal = None;
            return Next::Poll;
        };
        let relevant = self.runs().filter(|run| !run.ignored);
        let attempts: Vec<_> = relevant.map(|run| (run.id, run.attempt)).collect();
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
        let last_chance = self.first_run_from.unwrap_or(self.started) + settings.first_run_wait;
        let is_single_run = matches!(target, Target::Run { .. });
        let awaits_own_run = !target.is_narrowed() && self.runs().all(|run| run.unrelated);
        match outcome {
            Outcome::NoRuns
                if proposed_at.is_some() && self.inventory == Some(Inventory::Empty) =>
            {
                settle(self.started)
            }
            Outcome::NoRuns if now >= last_chance => settle(self.started),
            Outcome::NoRuns => Next::PollBy(last_chance),
            _ if awaits_own_run && now < last_chance => Next::PollBy(last_chance),
            Outcome::Success if is_single_run || proposed_at.is_some() => settle(now),
            Outcome::Success => Next::Poll,
            Outcome::Stalled => settle(now),
            // Jobs, logs, a retry or the run that cancelled this one may be about to show.
            _ if proposed_at.is_none() || now - at < settings.failure_grace => {
                Next::PollAt(at + settings.failure_grace)
            }
            _ => {
                let retried = self.seen.iter().filter(|seen| {
                    seen.run.counts()
                        && (seen.run.retried_as.is_some()
                            || self.successor(&seen.run, target.branch()).is_some())
                });
                settle(
                    retried
                        .filter_map(|seen| seen.failed_at)
                        .fold(at, Moment::min),
                )
            }
        }
    }

    /// The worst outcome among the runs that count, or `None` while any of them is still going.
    fn outcome(&self, settings: &Settings, now: Moment) -> Option<Outcome> {
        let mut worst = None;
        for seen in self.seen.iter().filter(|seen| seen.run.counts()) {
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

impl TrackedRun {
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

    /// Whether to ignore the polled attempt: a failure that the watch saw happen is final, and a
    /// lagging server may return an older attempt.
    fn keeps_to_its_attempt(&self, polled: &Run) -> bool {
        self.failed_at.is_some() || polled.attempt < self.run.attempt
    }

    fn has_only_finished_jobs(&self) -> bool {
        self.run.jobs.iter().all(|job| job.state().is_over())
    }

    fn update(&mut self, run: Run, jobs: Option<Vec<Job>>, now: Moment) {
        let was_over = self.run.state().is_over();
        let is_retry = run.attempt > self.run.attempt;
        if self.keeps_to_its_attempt(&run) {
            self.run.retried_as = is_retry.then_some(run.attempt).or(self.run.retried_as);
            // Copied because a checkpoint from an older release lacks this field.
            self.run.unrelated = run.unrelated;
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
            self.idle_since = None;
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
