//! A watch's progress and final record, in the form that programs get as JSON.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::logs::failed_log::FailedLog;
use super::report;
use crate::sources::github::problem::Problem;

use super::runs::{Job, Run, State};
use super::target::{Input, Target};
use super::verdict::Verdict;
use super::verdict::conflict::Conflict;
use crate::model::wait::source::RECORD_BYTES;

const EVENT_VERSION: u32 = 1;
/// The room for everything in a record except its details.
const ENVELOPE_BYTES: usize = 64 * 1024;

/// How a watch came out. Among a commit's runs, the outcome that comes last in this list wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    NoRuns,
    Success,
    Cancelled,
    NeedsApproval,
    Stalled,
    Failure,
}

impl Outcome {
    pub fn word(self) -> &'static str {
        match self {
            Self::NoRuns => "no runs",
            Self::Success => "success",
            Self::Cancelled => "cancelled",
            Self::NeedsApproval => "needs approval",
            Self::Stalled => "stalled",
            Self::Failure => "failure",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Details {
    /// The target in a few words.
    pub target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Why there are no runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Why the last poll failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
    /// Since when every poll has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    /// The checkout's remotes that are left out, since the login cannot see them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unseen_remotes: Vec<String>,
    /// The commit's pull request conflicts with its base, and has no `pull_request` run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<Conflict>,
    /// The runs are those that a conflict would leave, and GitHub did not say if there is one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conflict_unknown: bool,
    pub runs: Vec<Run>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    pub failed_logs: Vec<FailedLog>,
    /// The logs of attempts that a retry has replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_logs: Vec<FailedLog>,
    /// Some jobs, runs or lines were left out for the sake of size.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// A deployment that waits for a reviewer or a timer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub key: String,
    pub run: u64,
    pub jobs: Vec<u64>,
    pub environments: Vec<String>,
}

impl Details {
    pub fn of(target: &Target) -> Self {
        let (sha, unseen) = match target {
            Target::Commit(commit) => (Some(commit.sha.clone()), commit.unseen.as_slice()),
            Target::Run { .. } => (None, [].as_slice()),
        };
        Self {
            target: target.description(),
            sha,
            unseen_remotes: unseen.iter().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    fn cut_tails(&mut self, lines: usize) {
        for log in self.failed_logs.iter_mut().chain(&mut self.earlier_logs) {
            log.cut_tail(lines);
        }
    }

    /// Drops the least important details until the JSON takes at most `bytes`.
    pub fn within(mut self, bytes: usize) -> Self {
        while serde_json::to_vec(&self).is_ok_and(|json| json.len() > bytes) {
            self.truncated = true;
            let logs = self.failed_logs.iter().chain(&self.earlier_logs);
            let longest = logs.map(|log| log.tail.len()).max().unwrap_or(0);
            let is_uninteresting =
                |job: &Job| matches!(job.state(), State::Passed | State::Skipped | State::Queued);
            if longest > 10 {
                self.cut_tails(longest / 2);
            } else if self
                .runs
                .iter()
                .any(|run| run.jobs.iter().any(is_uninteresting))
            {
                self.runs
                    .iter_mut()
                    .for_each(|run| run.jobs.retain(|job| !is_uninteresting(job)));
            } else if self.runs.iter().any(|run| !run.jobs.is_empty()) {
                self.runs
                    .iter_mut()
                    .for_each(|run| run.jobs.truncate(run.jobs.len() / 2));
            } else if self.runs.len() + self.failed_logs.len() + self.earlier_logs.len() > 0 {
                self.runs.truncate(self.runs.len() / 2);
                self.gates.truncate(self.gates.len() / 2);
                self.failed_logs.truncate(self.failed_logs.len() / 2);
                self.earlier_logs.truncate(self.earlier_logs.len() / 2);
            } else {
                break;
            }
        }
        self
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Progress {
    pub details: Details,
    pub checkpoint: Verdict,
    /// The polls will fail until a person acts.
    pub needs_person: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Completed,
    Stopped,
    /// The watch itself failed, which says nothing about the workflows.
    Failed(Problem),
}

/// How the polling of one target ended, for every watch on that target.
#[derive(Debug, Clone)]
pub struct Ending {
    pub end: End,
    pub details: Details,
    pub folder: Option<PathBuf>,
    /// The ending may not apply to a watch that began later than this.
    pub since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalState {
    Completed,
    Cancelled,
    Error,
}

/// The final record of a watch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub event_version: u32,
    pub watch_id: String,
    pub target_key: String,
    pub terminal_state: TerminalState,
    pub summary: String,
    pub input: Input,
    pub started_at: Timestamp,
    pub settled_at: Timestamp,
    #[serde(default)]
    pub details: Details,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact_path: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// Identifies one caller's watch, and holds what the caller asked for.
#[derive(Debug, Clone)]
pub struct WatchInfo {
    pub watch_id: String,
    pub target_key: String,
    pub input: Input,
    pub started_at: Timestamp,
}

impl WatchInfo {
    pub fn record(self, ending: &Ending, settled_at: Timestamp) -> Record {
        let (terminal_state, error) = match &ending.end {
            End::Completed => (TerminalState::Completed, None),
            End::Stopped => (TerminalState::Cancelled, None),
            End::Failed(problem) => (TerminalState::Error, Some(problem.message.clone())),
        };
        let mut details = ending.details.clone();
        details.cut_tails(self.input.tail_lines());
        // Unseen remotes come from another watch on the same poller, which did not name its
        // repository.
        if self.input.repo.is_some() {
            details.unseen_remotes.clear();
        }
        Record {
            event_version: EVENT_VERSION,
            watch_id: self.watch_id,
            target_key: self.target_key,
            terminal_state,
            summary: format!(
                "{}: {}",
                details.target,
                report::result(terminal_state, &details)
            ),
            input: self.input,
            started_at: self.started_at,
            settled_at,
            details: details.within(RECORD_BYTES - ENVELOPE_BYTES),
            artifact_path: ending.folder.clone(),
            error,
        }
    }
}

impl Record {
    pub fn is_success(&self) -> bool {
        self.details.outcome == Some(Outcome::Success)
    }
}
