//! The schedule of monitors' runs. It is not stored: every monitor is due when the daemon starts.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::exit::Exit;
use super::fair_queue::FairQueue;
use super::run::RunReport;
use crate::model::ids::{CardId, Uid, WaitId, WorkerId};
use crate::model::limits::{MonitorLimits, REMEMBERED_RUNS};
use crate::model::time::Moment;

/// How long past a command's timeout its runner may take to start and to report. A busy systemd
/// takes seconds to make a scope.
const RUNNER_MARGIN: Duration = Duration::from_secs(45);
/// A run that is interrupted more often than this in a row counts as failed.
const MAX_RERUNS: usize = 2;
/// Gives the network time to come back after a suspend.
const RERUN_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Sleeping {
        until: Moment,
    },
    Queued,
    Running {
        since: Moment,
        deadline: Moment,
    },
    /// The monitor came due while it was paused.
    Held,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PastRun {
    pub started: Moment,
    pub took: Duration,
    pub failure: Option<Exit>,
    /// The run of an `--until-success` monitor found that its time has not come.
    pub is_not_yet: bool,
    pub lines: usize,
}

#[derive(Debug)]
pub struct ScheduledMonitor {
    pub card: CardId,
    pub owner: Uid,
    interval: Duration,
    paused: bool,
    pub phase: Phase,
    pub runner: Option<WorkerId>,
    /// The runner was started under earlier settings, so it gets no further run.
    pub is_runner_outdated: bool,
    /// Newest first.
    pub runs: VecDeque<PastRun>,
    pub stderr: String,
    /// How many consecutive runs were interrupted and not recorded.
    reruns: usize,
}

#[derive(Debug, Default)]
pub struct Schedule {
    monitors: BTreeMap<WaitId, ScheduledMonitor>,
    timers: BTreeSet<(Moment, WaitId)>,
    queue: FairQueue,
    running: BTreeSet<WaitId>,
    /// Monitors whose runner stays between runs.
    warm: BTreeSet<WaitId>,
    /// Finished runs that could not be stored yet.
    pub unstored: Vec<(WaitId, RunReport)>,
}

impl Schedule {
    pub fn get(&self, id: WaitId) -> Option<&ScheduledMonitor> {
        self.monitors.get(&id)
    }

    /// Whether a run of this monitor is under way, and is this runner's.
    pub fn is_running(&self, id: WaitId, runner: WorkerId) -> bool {
        let scheduled = self.get(id);
        scheduled.is_some_and(|scheduled| {
            scheduled.runner == Some(runner) && matches!(scheduled.phase, Phase::Running { .. })
        })
    }

    pub fn monitors_of(&self, owner: Uid) -> usize {
        self.monitors
            .values()
            .filter(|scheduled| scheduled.owner == owner)
            .count()
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Adds a monitor, due at once, or updates whether a known one is paused.
    pub fn upsert(
        &mut self,
        id: WaitId,
        (owner, card): (Uid, CardId),
        interval: Duration,
        paused: bool,
    ) {
        let scheduled = self.monitors.entry(id).or_insert_with(|| ScheduledMonitor {
            card,
            owner,
            interval,
            paused,
            phase: Phase::Held,
            runner: None,
            is_runner_outdated: false,
            runs: VecDeque::new(),
            stderr: String::new(),
            reruns: 0,
        });
        scheduled.paused = paused;
        if scheduled.phase == Phase::Held && !paused {
            self.enter(id, Phase::Queued);
        }
    }

    /// Forgets a monitor, and returns its runner.
    pub fn remove(&mut self, id: WaitId) -> Option<WorkerId> {
        self.enter(id, Phase::Held);
        self.warm.remove(&id);
        self.monitors.remove(&id)?.runner
    }

    /// Queues the monitors that are due, and returns those whose run has passed its deadline.
    pub fn advance(&mut self, now: Moment) -> Vec<WaitId> {
        let mut overdue = Vec::new();
        while let Some(&(at, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.timers.remove(&(at, id));
            match self
                .monitors
                .get(&id)
                .map(|scheduled| (scheduled.phase, scheduled.paused))
            {
                Some((Phase::Running { .. }, _)) => overdue.push(id),
                Some((_, true)) => self.enter(id, Phase::Held),
                _ => self.enter(id, Phase::Queued),
            }
        }
        overdue
    }

    /// Whether a queued monitor has a free slot. Each person has their own slots, so nobody waits
    /// behind another person's commands.
    pub fn could_start(&self, limits: &MonitorLimits) -> bool {
        match self.running.len() < limits.concurrent {
            true => !self.queue.is_empty(),
            false => self
                .queue
                .has_person_below(limits.concurrent, &self.running_for()),
        }
    }

    fn running_for(&self) -> Vec<(Uid, CardId)> {
        let running = self.running.iter().filter_map(|id| self.monitors.get(id));
        running
            .map(|scheduled| (scheduled.owner, scheduled.card))
            .collect()
    }

    /// Marks the next monitor as running, if one is queued and a slot is free.
    pub fn start_next(&mut self, now: Moment, limits: &MonitorLimits) -> Option<WaitId> {
        while self.could_start(limits) {
            let id = self.queue.pop(&self.running_for())?;
            // A monitor that was removed or rescheduled stays in the queue, and is skipped here.
            if let Some(scheduled) = self.get(id)
                && scheduled.phase == Phase::Queued
            {
                let deadline = now + scheduled.interval.min(limits.max_run_time) + RUNNER_MARGIN;
                let since = now;
                self.enter(id, Phase::Running { since, deadline });
                return Some(id);
            }
        }
        None
    }

    /// Schedules a repeat of an interrupted run. Returns false after `MAX_RERUNS` repeats.
    pub fn run_again(&mut self, id: WaitId, now: Moment) -> bool {
        let Some(scheduled) = self
            .monitors
            .get_mut(&id)
            .filter(|scheduled| scheduled.reruns < MAX_RERUNS)
        else {
            return false;
        };
        scheduled.reruns += 1;
        let until = now + scheduled.interval.min(RERUN_PAUSE);
        self.enter(id, Phase::Sleeping { until });
        true
    }

    /// Copies the runs whose runners are still running from `earlier`, and returns those runners.
    pub fn take_over_runs(
        &mut self,
        earlier: &Self,
        is_still_running: impl Fn(WorkerId) -> bool,
    ) -> Vec<WorkerId> {
        let mut runners = Vec::new();
        for id in &earlier.running {
            if let Some(scheduled) = earlier.get(*id).filter(|_| self.monitors.contains_key(id))
                && let Some(runner) = scheduled.runner.filter(|runner| is_still_running(*runner))
            {
                self.set_runner(*id, Some(runner));
                self.enter(*id, scheduled.phase);
                runners.push(runner);
            }
        }
        runners
    }

    pub fn mark_runners_outdated(&mut self) {
        for scheduled in self.monitors.values_mut() {
            scheduled.is_runner_outdated = true;
        }
    }

    pub fn set_runner(&mut self, id: WaitId, runner: Option<WorkerId>) {
        if let Some(scheduled) = self.monitors.get_mut(&id) {
            (scheduled.runner, scheduled.is_runner_outdated) = (runner, false);
            self.warm.remove(&id);
        }
    }

    /// Records a run's end, from which the next interval counts. Returns a runner to dismiss.
    pub fn finish(
        &mut self,
        id: WaitId,
        (run, stderr): (PastRun, String),
        now: Moment,
        limits: &MonitorLimits,
    ) -> Option<WorkerId> {
        let scheduled = self.monitors.get_mut(&id)?;
        scheduled.runs.truncate(REMEMBERED_RUNS - 1);
        scheduled.runs.push_front(run);
        (scheduled.stderr, scheduled.reruns) = (stderr, 0);
        let has_room = self.warm.contains(&id) || self.warm.len() < limits.warm_runners;
        let leaving = scheduled
            .runner
            .take_if(|_| !has_room || scheduled.interval > limits.warm_interval);
        if scheduled.runner.is_some() {
            self.warm.insert(id);
        }
        let until = now + scheduled.interval;
        self.enter(id, Phase::Sleeping { until });
        leaving
    }

    fn enter(&mut self, id: WaitId, phase: Phase) {
        let Some(scheduled) = self.monitors.get_mut(&id) else {
            return;
        };
        if let Some(at) = std::mem::replace(&mut scheduled.phase, phase).timer() {
            self.timers.remove(&(at, id));
        }
        self.timers.extend(phase.timer().map(|at| (at, id)));
        self.running.remove(&id);
        match phase {
            Phase::Queued => self.queue.push(scheduled.owner, scheduled.card, id),
            Phase::Running { .. } => drop(self.running.insert(id)),
            Phase::Sleeping { .. } | Phase::Held => {}
        }
    }
}

impl Phase {
    fn timer(self) -> Option<Moment> {
        match self {
            Self::Sleeping { until } => Some(until),
            Self::Running { deadline, .. } => Some(deadline),
            Self::Queued | Self::Held => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTERVAL: Duration = Duration::from_secs(10);

    fn with_monitors(count: i64) -> Schedule {
        let mut schedule = Schedule::default();
        for id in 1..=count {
            schedule.upsert(WaitId(id), (Uid(1), CardId(id)), INTERVAL, false);
        }
        schedule
    }

    fn start_all(schedule: &mut Schedule, at: i64) -> Vec<i64> {
        schedule.advance(Moment(at));
        let limits = MonitorLimits::default();
        std::iter::from_fn(|| schedule.start_next(Moment(at), &limits))
            .map(|id| id.0)
            .collect()
    }

    fn finish(
        schedule: &mut Schedule,
        id: i64,
        at: i64,
        limits: &MonitorLimits,
    ) -> Option<WorkerId> {
        let run = PastRun {
            started: Moment(0),
            took: Duration::ZERO,
            failure: None,
            is_not_yet: false,
            lines: 0,
        };
        schedule.finish(WaitId(id), (run, String::new()), Moment(at), limits)
    }

    #[test]
    fn four_run_at_a_time() {
        let mut schedule = with_monitors(6);
        assert_eq!(start_all(&mut schedule, 0), [1, 2, 3, 4]);
        schedule.remove(WaitId(5));
        finish(&mut schedule, 2, 1, &MonitorLimits::default());
        assert_eq!(start_all(&mut schedule, 1), [6]);
    }

    #[test]
    fn another_persons_hung_commands_take_no_slot() {
        let mut schedule = with_monitors(6);
        assert_eq!(start_all(&mut schedule, 0), [1, 2, 3, 4]);
        for id in 7..=11 {
            schedule.upsert(WaitId(id), (Uid(2), CardId(id)), INTERVAL, false);
        }
        assert_eq!(start_all(&mut schedule, 1), [7, 8, 9, 10]);
        finish(&mut schedule, 7, 2, &MonitorLimits::default());
        assert_eq!(start_all(&mut schedule, 2), [11]);
    }

    #[test]
    fn an_interrupted_run_is_repeated_at_most_twice() {
        let mut schedule = with_monitors(1);
        let mut rerun_at = |at| {
            assert_eq!(start_all(&mut schedule, at), [1]);
            schedule.run_again(WaitId(1), Moment(at))
        };
        assert_eq!([0, 5000, 10_000].map(&mut rerun_at), [true, true, false]);
    }

    #[test]
    fn the_interval_counts_from_the_end_and_a_long_sleep_catches_up_once() {
        let mut schedule = with_monitors(1);
        assert_eq!(start_all(&mut schedule, 0), [1]);
        assert!(start_all(&mut schedule, 12_000).is_empty());
        finish(&mut schedule, 1, 12_000, &MonitorLimits::default());
        assert_eq!(schedule.deadline(), Some(Moment(22_000)));
        assert_eq!(start_all(&mut schedule, 9_000_000), [1]);
        finish(&mut schedule, 1, 9_000_000, &MonitorLimits::default());
        assert_eq!(schedule.deadline(), Some(Moment(9_010_000)));
    }

    #[test]
    fn warm_runners_are_limited() {
        let limits = MonitorLimits {
            warm_runners: 1,
            ..MonitorLimits::default()
        };
        let mut schedule = with_monitors(2);
        for id in start_all(&mut schedule, 0) {
            schedule.set_runner(WaitId(id), Some(WorkerId(id as u64)));
        }
        assert_eq!(finish(&mut schedule, 1, 1, &limits), None);
        assert_eq!(finish(&mut schedule, 2, 1, &limits), Some(WorkerId(2)));
        assert_eq!(finish(&mut schedule, 1, 2, &limits), None);
    }
}
