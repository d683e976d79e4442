//! A commit's checks, and which of them count.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::sources::github::actions::runs::{Run, State};
use crate::sources::github::actions::verdict::relevance::{CODE_EVENTS, replaces};

/// A check run of any app, a commit status, or a workflow run that its jobs do not account for.
#[derive(Debug, Clone, Hash)]
pub struct Check {
    pub name: String,
    pub origin: Origin,
    pub state: State,
    /// GitHub's word for how it ended, such as `timed_out`.
    pub conclusion: Option<String>,
    pub url: String,
    pub summary: String,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Status,
    /// Another app's check run, with the app's id if GitHub gave it.
    App(Option<u64>),
    /// A check run of a workflow run. It is no job if a step has made it, as test reporters do.
    Job {
        run: u64,
        job: Option<u64>,
    },
    Workflow {
        run: u64,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Checks {
    /// Those that count.
    pub list: Vec<Check>,
    /// The workflow runs that count.
    pub runs: Vec<Run>,
    /// No check can be missing from the list.
    pub is_complete: bool,
    /// A check that did not pass was replaced. GitHub goes on calling the pull request unstable.
    pub has_replaced_failure: bool,
}

/// How much of what has reported on a commit could be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Complete,
    /// All of Actions' runs and jobs, but not every check of other apps.
    AllOfActions,
    Partial,
}

impl Check {
    pub fn run(&self) -> Option<u64> {
        match self.origin {
            Origin::Job { run, .. } | Origin::Workflow { run } => Some(run),
            Origin::Status | Origin::App(_) => None,
        }
    }

    pub fn has_passed(&self) -> bool {
        matches!(self.state, State::Passed | State::Skipped)
    }

    /// What stays the same when the check is run again.
    pub fn identity(&self) -> String {
        let source = match self.origin {
            Origin::Status => "status".into(),
            Origin::App(app) => format!("app {}", app.unwrap_or_default()),
            Origin::Job { run, .. } => format!("job {run}"),
            Origin::Workflow { run } => format!("run {run}"),
        };
        format!("{source} {}", self.name)
    }

    /// What tells one result of the check from the next. Ids would not do: a partial re-run gives new
    /// ones to the jobs that it carries over, and some services post the same status again and again.
    pub fn result(&self) -> String {
        match self.origin {
            Origin::Status => format!("{} {}", self.url, self.summary),
            _ => self.ended.unwrap_or_default().to_string(),
        }
    }

    /// Whether this is a later go at `older`.
    fn replaces(&self, older: &Self) -> bool {
        // A check that has not started is the latest.
        let start = |check: &Self| check.started.unwrap_or(Timestamp::MAX);
        // Two jobs of one run can have the same name, and then run side by side.
        let is_after =
            older.run().is_none() || older.ended.is_some_and(|ended| ended <= start(self));
        self.name == older.name
            && self.identity() == older.identity()
            && start(self) > start(older)
            && is_after
    }
}

impl Checks {
    /// Leaves out what newer checks and runs have replaced.
    pub fn new(all: &[Check], runs: &[Run], coverage: Coverage) -> Self {
        let is_replaced_by_name = |check: &Check| {
            coverage == Coverage::Partial && has_newer_namesake_and_no_run(check, all, runs)
        };
        let (replaced, runs): (Vec<&Run>, Vec<&Run>) = runs
            .iter()
            .partition(|run| runs.iter().any(|other| replaces(other, run, None)));
        let (dropped, list): (Vec<&Check>, Vec<&Check>) = all.iter().partition(|check| {
            replaced.iter().any(|run| check.run() == Some(run.id))
                || all.iter().any(|other| other.replaces(check))
                || is_replaced_by_name(check)
        });
        let of_runs = runs.iter().filter_map(|run| for_run(run, &list, coverage));
        Self {
            list: list.iter().copied().cloned().chain(of_runs).collect(),
            runs: runs.into_iter().cloned().collect(),
            is_complete: coverage == Coverage::Complete,
            has_replaced_failure: !replaced.is_empty()
                || dropped.iter().any(|check| !check.has_passed()),
        }
    }

    pub fn has(&self, state: State) -> bool {
        self.list.iter().any(|check| check.state == state)
    }

    /// Whether any of the checks that are known will end with no person's help.
    pub fn are_running(&self) -> bool {
        self.has(State::Running) || self.has(State::Queued)
    }

    /// The checks that wait for a maintainer or a deployment's reviewer.
    pub fn awaiting_approval(&self) -> impl Iterator<Item = &Check> {
        let list = self.list.iter();
        list.filter(|check| matches!(check.state, State::Gated | State::NeedsApproval))
    }

    pub fn have_passed(&self) -> bool {
        self.is_complete && self.list.iter().all(Check::has_passed)
    }

    /// The checks that failed or were cancelled. Jobs that another's failure has cancelled are left out,
    /// and so is all that was cancelled if what replaces it could be missing from the list.
    pub fn failures(&self) -> Vec<&Check> {
        let failed = self
            .list
            .iter()
            .filter(|check| check.state == State::Failed);
        let failed_runs: BTreeSet<u64> = failed.clone().filter_map(Check::run).collect();
        let cancelled = self.list.iter().filter(|check| {
            check.state == State::Cancelled
                && self.is_complete
                && check.run().is_none_or(|run| !failed_runs.contains(&run))
        });
        failed.chain(cancelled).collect()
    }
}

/// Of a job whose run was refused, only its name can show that a newer run has taken its place.
fn has_newer_namesake_and_no_run(check: &Check, all: &[Check], runs: &[Run]) -> bool {
    let Some(own) = check.run() else {
        return false;
    };
    let is_newer_namesake = |other: &Check| {
        other.name == check.name && other.state != State::Skipped && other.run() > Some(own)
    };
    runs.iter().all(|run| run.id != own) && all.iter().any(is_newer_namesake)
}

/// A check that stands for a run whose state its jobs do not show: it cannot start, awaits approval, or
/// has jobs still to attach.
fn for_run(run: &Run, checks: &[&Check], coverage: Coverage) -> Option<Check> {
    let (state, mut jobs) = (
        run.state(),
        checks.iter().filter(|check| check.run() == Some(run.id)),
    );
    let is_shown = match state {
        State::Passed | State::Skipped => true,
        // The job that has failed it may be among those that were refused.
        State::Failed
            if coverage == Coverage::Partial
                && run.conclusion.as_deref() != Some("startup_failure") =>
        {
            true
        }
        State::Failed | State::Cancelled => jobs.any(|job| !job.has_passed()),
        State::Running | State::Queued | State::Gated => jobs.any(|job| !job.state.is_over()),
        State::NeedsApproval => false,
    };
    // GitHub shows no checks of other runs on a pull request, such as of one started by hand.
    (!is_shown && CODE_EVENTS.contains(&run.event.as_str())).then(|| Check {
        name: run.name.clone(),
        origin: Origin::Workflow { run: run.id },
        state,
        conclusion: run.conclusion.clone(),
        url: run.url.clone(),
        summary: String::new(),
        started: run.started_at,
        ended: run.completed_at,
    })
}
