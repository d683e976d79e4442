//! The parameters and replies of the calls that arm, show and cancel a wait of any kind.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::environment::Environment;
use crate::model::ids::{CardId, WaitId};
use crate::model::wait::source::JobLog;

/// A wait as its caller asks for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WaitSpec {
    pub kind: String,
    /// An object, whose keys depend on the kind.
    pub options: Value,
    pub description: Option<String>,
    pub expires_ms: Option<u64>,
    /// Where a command runs, and the base of relative paths. The default is the card's directory.
    pub directory: Option<PathBuf>,
    pub environment: Environment,
    /// For a job: first end the card's job that runs the same command in the same directory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restart: bool,
    /// For a pull request: what the caller has seen and shown already, which is then no event.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub checkpoint: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WaitView {
    pub id: WaitId,
    pub card: CardId,
    pub kind: String,
    pub description: String,
    /// When the wait fires, in words.
    pub condition: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The result of the latest check, in one line. Empty before the first check.
    pub status: String,
    /// When the wait next fires or checks, if that is known.
    pub next_at: Option<Timestamp>,
    pub failing: Option<FailingView>,
    pub paused: bool,
    /// The wait is a job that is ready, and does not keep its card from being done.
    #[serde(default)]
    pub server: bool,
    pub queued_events: usize,
}

/// Why a wait cannot check its condition. It keeps trying.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailingView {
    pub since: Timestamp,
    pub trouble: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct WaitDetail {
    pub wait: WaitView,
    pub options: Value,
    pub directory: Option<PathBuf>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct WaitPage {
    pub waits: Vec<WaitView>,
    /// The `after` of the next page.
    pub next: Option<CardId>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Armed {
    pub wait: WaitView,
    pub armed: bool,
    /// The card had this wait already.
    pub existing: bool,
    /// If nothing was armed because the condition is already true: what is true, and since when.
    pub holds: Option<String>,
    /// An earlier wait of the card's with other options: a job that runs the same command, or a watch
    /// of the same pull request.
    pub same_as: Option<WaitId>,
    /// For an event wait: the last emit in the past day that it would have heard.
    pub last_emit: Option<EmitView>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EmitView {
    pub at: Timestamp,
    pub sender: String,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Emitted {
    /// How many waits have the event.
    pub heard: usize,
    /// How many more would have, had they not too many undelivered events.
    pub missed: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobView {
    pub id: WaitId,
    pub card: CardId,
    pub running: bool,
    #[serde(flatten)]
    pub log: JobLog,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Warned {
    pub was_warned: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CancelledWaits {
    pub cancelled: Vec<CancelledWait>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CancelledWait {
    pub id: WaitId,
    /// `None` if the wait had ended by itself, and only its events were left.
    pub kind: Option<String>,
    pub dropped_events: usize,
}
