//! The parameters and replies of the calls that serve one kind of wait: monitors, card watches or
//! Actions watches. Each converts to and from the common forms in [`super::waits`].

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::waits::{WaitSpec, WaitView};
use crate::model::card::{State, Until};
use crate::model::environment::Environment;
use crate::model::ids::{CardId, WaitId};
use crate::model::text::display_as_in_json;
use crate::model::wait::card_watch::CardWatchOptions;
use crate::model::wait::command::MonitorOptions;
use crate::model::wait::{CARD_KIND, MONITOR_KIND};

display_as_in_json!(RunStatus, Activity);

/// A monitor as its caller asks for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MonitorSpec {
    pub command: String,
    pub interval_ms: u64,
    pub directory: PathBuf,
    pub description: Option<String>,
    pub allow_unsandboxed: bool,
    /// The exit statuses that count as success. Empty means only 0.
    pub ok_exit: Vec<u8>,
    pub on_change: bool,
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub once: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub until_success: bool,
    pub expires_ms: Option<u64>,
    pub environment: Environment,
}

/// A card watch as its caller asks for it, without the target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WatchSpec {
    pub until: Until,
    pub description: Option<String>,
    pub expires_ms: Option<u64>,
}

/// An Actions watch as its caller asks for it, with the target already checked and resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ActionsSpec {
    /// The same for the same resolved target. One person's watches with one key share a poller.
    pub target_key: String,
    /// The target in a few words, such as `acme/app main@1a2b3c4`.
    pub description: String,
    pub target: Value,
    /// The caller's input, for the settled record and the length of its log tails.
    pub input: Value,
    pub directory: PathBuf,
    pub environment: Environment,
    /// The watch's own description, if it differs from the target's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait_description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_ms: Option<u64>,
}

impl From<MonitorSpec> for WaitSpec {
    fn from(spec: MonitorSpec) -> Self {
        let options = MonitorOptions {
            command: spec.command,
            interval_ms: spec.interval_ms,
            allow_unsandboxed: spec.allow_unsandboxed,
            ok_exit: spec.ok_exit,
            on_change: spec.on_change,
            pattern: spec.pattern,
            once: spec.once,
            until_success: spec.until_success,
        };
        Self {
            kind: MONITOR_KIND.into(),
            options: json!(options),
            description: spec.description,
            expires_ms: spec.expires_ms,
            directory: Some(spec.directory),
            environment: spec.environment,
            ..Self::default()
        }
    }
}

impl WatchSpec {
    pub fn on(self, target: String) -> WaitSpec {
        WaitSpec {
            kind: CARD_KIND.into(),
            options: json!(CardWatchOptions {
                target,
                until: self.until
            }),
            description: self.description,
            expires_ms: self.expires_ms,
            ..WaitSpec::default()
        }
    }
}

pub const ACTIONS_KIND: &str = "actions";

impl From<ActionsSpec> for WaitSpec {
    fn from(spec: ActionsSpec) -> Self {
        let options = json!({
            "targetKey": spec.target_key,
            "description": spec.description,
            "target": spec.target,
            "input": spec.input,
        });
        Self {
            kind: ACTIONS_KIND.into(),
            options,
            description: spec.wait_description,
            expires_ms: spec.expires_ms,
            directory: Some(spec.directory),
            environment: spec.environment,
            ..Self::default()
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WaitsByKind {
    pub monitors: Vec<MonitorView>,
    pub watches: Vec<WatchView>,
    pub actions: Vec<ActionsView>,
    /// The waits of all other kinds.
    pub others: Vec<WaitView>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Sleeping,
    Queued,
    Running,
    Paused,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MonitorView {
    pub id: WaitId,
    pub card: CardId,
    pub description: String,
    pub command: String,
    pub interval_ms: u64,
    pub directory: PathBuf,
    pub allow_unsandboxed: bool,
    pub ok_exit: Vec<u8>,
    pub on_change: bool,
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub once: bool,
    #[serde(default)]
    pub until_success: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub activity: Activity,
    pub last_run: Option<RunView>,
    pub next_run_at: Option<Timestamp>,
    pub queued_events: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    Success,
    Failure,
    Pending,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub status: RunStatus,
    pub error: Option<String>,
    pub lines: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MonitorDetail {
    pub monitor: MonitorView,
    /// Newest first, since the daemon started.
    pub runs: Vec<RunView>,
    pub stderr: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MonitorAdded {
    pub id: WaitId,
    pub card: CardId,
    pub description: String,
    /// False if the first run already ended it, as with `--once`.
    pub armed: bool,
    /// An earlier monitor of the card that runs the same command in the same way.
    pub same_as: Option<WaitId>,
    pub first_run: FirstRun,
    /// With `untilSuccess`: the event of a first run that has succeeded, so that nothing was armed.
    pub holds: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FirstRun {
    pub status: RunStatus,
    pub error: Option<String>,
    pub stderr: String,
    /// How many lines of output became events.
    pub lines: usize,
    pub baseline: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MonitorRemoved {
    pub id: WaitId,
    pub dropped_events: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchView {
    pub id: WaitId,
    pub card: CardId,
    pub target: CardId,
    pub target_state: Option<State>,
    pub until: Until,
    pub description: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// Set once the target has reached `until`. A hand-off before this time cancels the firing.
    pub fires_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OneWatch {
    pub watch: WatchView,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActionsView {
    pub watch_id: String,
    pub card: CardId,
    pub target_key: String,
    pub description: String,
    pub input: serde_json::Value,
    pub started_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// When the poller last reported a change.
    pub changed_at: Option<Timestamp>,
    pub summary: String,
    pub details: serde_json::Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ActionsArmed {
    pub watch: ActionsView,
    /// The card was watching this target already.
    pub existing: bool,
}

/// Also the reply to `StopActions`, with the records of the watches that it stopped.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ActionsList {
    pub active: Vec<ActionsView>,
    /// Settled records, newest first.
    pub settled: Vec<serde_json::Value>,
}
