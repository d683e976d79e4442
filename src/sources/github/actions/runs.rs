//! Runs and jobs: read from GitHub's answers, with their text made safe, and kept in Stib's form.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::verdict::relevance::is_unrelated;
use crate::model::text::shorten;
use crate::sources::github::address::Repo;

const NAME_CHARS: usize = 120;
const BRANCH_CHARS: usize = 255;

/// A status and a conclusion, reduced to what the rules and the view tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Running,
    Gated,
    Queued,
    Failed,
    NeedsApproval,
    Cancelled,
    Passed,
    Skipped,
}

impl State {
    pub fn of(status: &str, conclusion: Option<&str>) -> Self {
        match (status, conclusion) {
            ("completed", Some("success" | "neutral")) => Self::Passed,
            ("completed", Some("skipped")) => Self::Skipped,
            ("completed", Some("cancelled" | "stale")) => Self::Cancelled,
            ("completed", Some("action_required")) => Self::NeedsApproval,
            // An unknown conclusion counts as a failure too.
            ("completed", _) => Self::Failed,
            ("in_progress", _) => Self::Running,
            ("waiting", _) => Self::Gated,
            _ => Self::Queued,
        }
    }

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Running | Self::Gated | Self::Queued)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Gated => "waiting",
            Self::Queued => "queued",
            Self::Failed => "failed",
            Self::NeedsApproval => "awaiting approval",
            Self::Cancelled => "cancelled",
            Self::Passed => "passed",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: u64,
    pub attempt: u32,
    pub repo: Repo,
    pub name: String,
    pub workflow_id: u64,
    pub event: String,
    /// The branch or tag that the run is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The owner of the fork that has `branch`, if the branch is not in `repo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head_owner: Option<String>,
    pub status: String,
    pub conclusion: Option<String>,
    pub url: String,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub jobs: Vec<Job>,
    /// The last request for `jobs` failed, so they are missing or out of date.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub jobs_unknown: bool,
    /// Something other than the commit started the run, such as a schedule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrelated: bool,
    /// The run is unrelated and the commit has runs of its own, so this run does not count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    /// The newer run that replaced this one, which then does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<u64>,
    /// The attempt that has followed this failed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retried_as: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    /// The step that is running, or that ended the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub name: String,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
}

impl Run {
    pub fn state(&self) -> State {
        let has = |state| self.jobs.iter().any(|job| job.state() == state);
        match State::of(&self.status, self.conclusion.as_deref()) {
            // GitHub calls a run queued while any one of its jobs is.
            State::Queued if has(State::Running) => State::Running,
            state => state,
        }
    }

    /// Whether the verdict depends on this run.
    pub fn counts(&self) -> bool {
        self.superseded_by.is_none() && !self.ignored
    }

    /// Whether the verdict still has to wait for this run.
    pub fn is_awaited(&self) -> bool {
        self.counts() && !self.state().is_over()
    }

    /// The jobs, except those of a finished run that still show as active because their end was
    /// missed.
    pub fn known_jobs(&self) -> impl Iterator<Item = &Job> {
        let is_over = self.state().is_over();
        self.jobs
            .iter()
            .filter(move |job| !is_over || job.state().is_over())
    }

    pub fn jobs_in(&self, state: State) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(move |job| job.state() == state)
    }

    /// The jobs that explain why the run did not pass. A job that times out shows as cancelled.
    pub fn jobs_to_explain(&self) -> Vec<&Job> {
        let failed: Vec<&Job> = self.jobs_in(State::Failed).collect();
        if !failed.is_empty() || !matches!(self.state(), State::Failed | State::Cancelled) {
            return failed;
        }
        // Cancelling a run by hand cancels all its jobs, and a few of them are enough to explain
        // it.
        self.jobs_in(State::Cancelled)
            .filter(|job| job.step.is_some())
            .take(3)
            .collect()
    }
}

impl Job {
    pub fn state(&self) -> State {
        State::of(&self.status, self.conclusion.as_deref())
    }
}

#[derive(Debug, Deserialize)]
pub struct RunPage {
    pub workflow_runs: Vec<WireRun>,
}

/// A run as GitHub sends it.
#[derive(Debug, Deserialize)]
pub struct WireRun {
    id: u64,
    run_attempt: Option<u32>,
    name: Option<String>,
    path: Option<String>,
    pub workflow_id: Option<u64>,
    event: Option<String>,
    head_branch: Option<String>,
    head_repository: Option<WireRepo>,
    status: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
    run_started_at: Option<Timestamp>,
    updated_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
struct WireRepo {
    full_name: Option<String>,
}

impl WireRun {
    /// Whether the run's name, or its workflow's file, is `wanted`, which is in lower case.
    pub fn is_called(&self, wanted: &str) -> bool {
        let path = self.path.as_deref().and_then(|path| path.split('@').next());
        let file = path.and_then(|path| path.rsplit('/').next());
        [self.name.as_deref(), path, file]
            .iter()
            .flatten()
            .any(|name| name.to_lowercase() == wanted)
    }

    pub fn has_event(&self, wanted: &str) -> bool {
        self.event
            .as_ref()
            .is_some_and(|event| event.eq_ignore_ascii_case(wanted))
    }

    pub fn into_run(self, repo: &Repo) -> Run {
        let (status, event) = (safe(self.status), safe(self.event));
        let unrelated = is_unrelated(
            &event,
            self.path.as_deref().unwrap_or_default(),
            self.name.as_deref().unwrap_or_default(),
        );
        let head_repo = self.head_repository.and_then(|head| head.full_name);
        let head_owner = head_repo.as_deref().and_then(|full| full.split('/').next());
        Run {
            id: self.id,
            attempt: self.run_attempt.unwrap_or(1),
            repo: repo.clone(),
            name: safe(self.name.or(self.path).or(Some("workflow".into()))),
            workflow_id: self.workflow_id.unwrap_or(self.id),
            event,
            branch: self
                .head_branch
                .map(|branch| shorten(&branch, BRANCH_CHARS)),
            head_owner: head_owner.filter(|owner| *owner != repo.owner()).map(name),
            conclusion: self.conclusion.map(|word| shorten(&word, NAME_CHARS)),
            url: shorten(&self.html_url.unwrap_or_default(), 500),
            started_at: self.run_started_at,
            completed_at: self.updated_at.filter(|_| status == "completed"),
            status,
            jobs: Vec::new(),
            jobs_unknown: false,
            unrelated,
            ignored: false,
            superseded_by: None,
            retried_as: None,
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct JobPage {
    pub jobs: Vec<WireJob>,
}

/// A job as GitHub sends it. Steps have the same fields, and use this type too.
#[derive(Debug, Deserialize)]
pub struct WireJob {
    id: Option<u64>,
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    steps: Option<Vec<WireJob>>,
}

impl WireJob {
    fn state(&self) -> State {
        State::of(
            self.status.as_deref().unwrap_or_default(),
            self.conclusion.as_deref(),
        )
    }
}

impl From<WireJob> for Job {
    fn from(job: WireJob) -> Self {
        let steps = job.steps.as_deref().unwrap_or_default();
        let find = |state| steps.iter().find(|step| step.state() == state);
        let step = match job.state() {
            State::Running => find(State::Running),
            State::Failed | State::Cancelled => find(State::Failed)
                .or(find(State::Cancelled))
                .or(find(State::Running)),
            _ => None,
        };
        Self {
            id: job.id.unwrap_or_default(),
            step: step.map(|step| Step {
                name: safe(step.name.clone()),
                started_at: step.started_at,
                completed_at: step.completed_at,
            }),
            name: safe(job.name),
            status: safe(job.status),
            conclusion: job.conclusion.map(|word| shorten(&word, NAME_CHARS)),
            started_at: job.started_at,
            completed_at: job.completed_at,
        }
    }
}

fn safe(text: Option<String>) -> String {
    name(&text.unwrap_or_default())
}

/// Makes a name from GitHub safe to show on one line. gh spells an escape character in JSON as
/// `^[`.
pub fn name(text: &str) -> String {
    shorten(&text.replace("^[", "\x1b"), NAME_CHARS)
}
