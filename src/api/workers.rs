//! The private protocol between the daemon and its workers. A host outlives an upgrade, so a new
//! daemon must go on reading what the previous release sends, and new fields need defaults.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::agent::{Entry, HostOrder, Snapshot, TerminalNews};
use crate::model::card::{Setup, Substitutes};
use crate::model::delivery::notification::{Notification, Receipt};
use crate::model::environment::Environment;
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::text::display_as_in_json;
use crate::model::wait::run::RunReport;
use crate::model::wait::source::Update;

/// Room for a whole run's output, or the longest message, however JSON escapes it.
pub const FRAME_BYTES: usize = 4 * 1024 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Runner,
    Host,
    /// A host for a session in a person's terminal.
    Relay,
    /// Looks after all of one person's waits of one kind, such as their `file` waits.
    Watcher,
    /// A watcher for one remote target, such as a commit on GitHub.
    Poller,
    #[serde(rename = "errand")]
    OneShot,
}

display_as_in_json!(Role);

impl Role {
    /// Only what holds a conversation goes on without the daemon.
    pub fn outlives_daemon(self) -> bool {
        matches!(self, Self::Host | Self::Relay)
    }
}

/// What a worker reads on stdin once it is in its scope. Until then it does nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    pub role: Role,
    pub worker: WorkerId,
    pub ticket: String,
    /// The daemon's public socket.
    pub socket: PathBuf,
}

/// The first frame of each connection.
#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub worker: WorkerId,
    pub ticket: String,
    #[serde(default)]
    pub nonce_hash: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    Ran(RunReport),
    Snapshot(Snapshot),
    Entry(Entry),
    /// The commands that a host's agent left running, which the host now ends.
    EndedProcesses(Vec<String>),
    Terminal(TerminalNews),
    /// The same with a serial, which a relay sends again at each connection until it is acknowledged.
    NumberedNews(u64, TerminalNews),
    Update(Update),
    Notified(Receipt),
    Probed(Value),
    /// The worker is about to exit, and has left no process behind.
    Cleared,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Down {
    Run(RunOrder),
    Assign(Assignment),
    Order(HostOrder),
    Watch(WatchOrder),
    /// The wait's update with this `seq` is stored.
    Stored {
        wait: WaitId,
        seq: u64,
    },
    Unwatch(WaitId),
    #[serde(rename = "errand")]
    OneShot(OneShotTask),
    Leave,
}

/// Where a command is to run, and where it may.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunDirectories {
    pub directory: PathBuf,
    #[serde(default)]
    pub substitutes: Substitutes,
    /// The project's path, for when those have vanished too.
    pub fallback: PathBuf,
    pub roots: Vec<PathBuf>,
}

/// One run of a monitor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunOrder {
    pub command: String,
    #[serde(rename = "whereabouts")]
    pub directories: RunDirectories,
    pub environment: Environment,
    pub timeout_ms: u64,
    #[serde(default)]
    pub pattern: Option<String>,
    /// Its output is compared with the last run's, also past the limits.
    #[serde(default)]
    pub is_compared: bool,
}

/// The conversation that a host is to hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub card: CardId,
    pub setup: Setup,
    #[serde(default)]
    pub substitutes: Substitutes,
    pub fallback: PathBuf,
    pub conversation: Option<String>,
    /// For a relay: the card has heard of no turn yet, so the session's latest is news to it.
    #[serde(default)]
    pub is_new: bool,
    /// For an agent that can never resume: what a new conversation is told of the one before.
    #[serde(default)]
    pub recap: String,
}

/// A short job that needs a person's files, network or session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OneShotTask {
    pub environment: Environment,
    #[serde(rename = "task")]
    pub action: OneShotAction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OneShotAction {
    /// To the channels that the receipt does not have yet.
    Notify(Box<Notification>, Receipt),
    Probe,
}

/// A wait that a watcher is to look after. All of one watcher's waits are of one kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchOrder {
    pub id: WaitId,
    pub kind: String,
    pub spec: Value,
    pub armed_at: Timestamp,
    pub directory: PathBuf,
    pub environment: Environment,
    /// From the last update that was stored. They are 0 and null if there was none.
    pub seq: u64,
    pub checkpoint: Value,
}
