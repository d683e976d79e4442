//! Actions watches on a card. The daemon keeps what a poller tells it, and reads none of GitHub's
//! answers: targets, checkpoints and records are opaque JSON here.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::environment::Environment;
use super::ids::WaitId;

/// What each piece of opaque JSON, and a report, may take.
pub const TARGET_BYTES: usize = 16 * 1024;
pub const PROGRESS_BYTES: usize = 512 * 1024;
pub const RECORD_BYTES: usize = 1024 * 1024;
/// A report is one event, which must fit in a follow-up.
pub const REPORT_BYTES: usize = super::limits::LINE_BYTES - 1024;

/// A watch as its caller asks for it, with the target already checked and resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ActionsSpec {
    /// The same for the same resolved target. One person's watches with one key share a poller.
    pub target_key: String,
    /// The target in a few words, such as `acme/app main@1a2b3c4`.
    pub description: String,
    pub target: Value,
    /// What the caller typed, for the settled record and the length of its tails.
    pub input: Value,
    pub directory: PathBuf,
    pub environment: Environment,
}

/// How far a watch has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ActionsProgress {
    /// One line for people.
    pub summary: String,
    /// The runs and their jobs, as under `details` in a settled record.
    pub details: Value,
    /// All that a new poller needs to go on from here.
    pub checkpoint: Value,
}

/// What a poller tells the daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PollReport {
    /// Holds for each of the poller's watches. Each one costs a write, so it comes only on a change.
    Progress(ActionsProgress),
    /// An event for each watch that has not yet had one with this `key`.
    Notice { key: String, text: String },
    /// Ends one watch. `report` is its one event, and `record` its settled record.
    Settled {
        watch: WaitId,
        report: String,
        record: Value,
    },
}

/// The id that people and programs know a watch by.
pub fn watch_id(id: WaitId) -> String {
    format!("actions-{id}")
}
