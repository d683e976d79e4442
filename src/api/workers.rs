//! The private protocol between the daemon and its workers. A host or a job outlives an upgrade, so a new
//! daemon must go on reading what the previous release sends, and new fields need defaults.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::agent::{CarriedOver, Entry, HostOrder, Snapshot, TerminalNews};
use crate::model::card::{Setup, Substitutes};
use crate::model::delivery::notification::{Appearance, Notification, Receipt};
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
    /// Runs one job's command.
    Job,
    Host,
    /// A host for a session in a person's terminal.
    Relay,
    /// Checks all of one person's waits of one kind, such as their `file` waits.
    Watcher,
    /// A watcher for one remote target, such as a commit on GitHub.
    Poller,
    #[serde(rename = "errand")]
    OneShot,
    /// Waits for one person to press a button of one request.
    Listener,
}

display_as_in_json!(Role);

impl Role {
    /// Only a worker that holds a conversation, a job or a press keeps running without the daemon.
    pub fn outlives_daemon(self) -> bool {
        matches!(self, Self::Host | Self::Relay | Self::Job | Self::Listener)
    }
}

/// A worker's identity, sent on stdin once it is in its scope. The worker is idle until then.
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

/// A message from a worker to the daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Up {
    Ran(RunReport),
    Snapshot(Snapshot),
    Entry(Entry),
    /// The commands that a host's agent left running, which the host now ends.
    EndedProcesses(Vec<String>),
    Terminal(TerminalNews),
    /// Terminal news with a serial. A relay resends it at each connection until it is acknowledged.
    NumberedNews(u64, TerminalNews),
    Update(Update),
    /// A watcher's answer to `Down::MoreOrders`: it is ready for more of its waits. A listener asks
    /// so for its order again.
    NextOrders,
    /// A job's latest line. It is shown, and not stored.
    LastLine(String),
    /// The job has ended, so its remaining events are the last. Back-pressure no longer holds them.
    JobOver,
    Notified(Receipt),
    Probed(Value),
    /// A listener's result: the token of the button that was pressed, or `None` if no press can come.
    Heard(Option<String>),
    /// The worker is about to exit, and has left no process behind.
    Cleared,
}

/// A message from the daemon to a worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Down {
    Run(RunOrder),
    Assign(Box<Assignment>),
    Order(HostOrder),
    Watch(WatchOrder),
    /// The watcher has more waits than it was sent, and should ask for them.
    MoreOrders,
    Job(JobOrder),
    /// The wait's update with this `seq` is stored.
    Stored {
        wait: WaitId,
        seq: u64,
    },
    Unwatch(WaitId),
    #[serde(rename = "errand")]
    OneShot(OneShotTask),
    Listen(Box<ListenOrder>),
    Leave,
}

/// The directory for a command, its fallbacks, and the `roots` that it must be inside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunDirectories {
    pub directory: PathBuf,
    #[serde(default)]
    pub substitutes: Substitutes,
    /// The project's path, used if the directory and all of its substitutes are gone.
    pub fallback: PathBuf,
    pub roots: Vec<PathBuf>,
}

/// The order to run a monitor's command once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunOrder {
    pub command: String,
    #[serde(rename = "whereabouts")]
    pub directories: RunDirectories,
    pub environment: Environment,
    pub timeout_ms: u64,
    #[serde(default)]
    pub pattern: Option<String>,
    /// The output is compared with the previous run's, including the part past the limits.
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
    /// For a relay: no turn of the card has ended yet, so report the session's latest turn.
    #[serde(default)]
    pub is_new: bool,
    /// For an agent that cannot resume: the summary that starts each new conversation.
    #[serde(default)]
    pub recap: String,
    #[serde(default)]
    pub carried_over: CarriedOver,
}

/// A short task that needs a person's files, network or session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OneShotTask {
    pub environment: Environment,
    #[serde(rename = "task")]
    pub action: OneShotAction,
    /// For a notification.
    #[serde(default)]
    pub appearance: Box<Appearance>,
}

/// The order to show a request and wait for a press. A listener that has a result replies with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListenOrder {
    pub environment: Environment,
    pub notification: Notification,
    pub appearance: Appearance,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OneShotAction {
    /// Send the notification to the channels that the receipt does not list yet.
    Notify(Box<Notification>, Receipt),
    Probe,
}

/// The order to start checking a wait. All of one watcher's waits are of one kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchOrder {
    pub id: WaitId,
    pub kind: String,
    pub spec: Value,
    pub armed_at: Timestamp,
    pub directory: PathBuf,
    /// A watcher keeps one copy for all of its waits that have the same.
    pub environment: Arc<Environment>,
    /// This and `checkpoint` are from the last stored update, or else 0 and null.
    pub seq: u64,
    pub checkpoint: Value,
    /// The stored summary, unless the wait is new or failing. A look that finds the same needs no update.
    #[serde(default)]
    pub summary: Option<String>,
    /// How many messages the card has had from people. The order of a pull request watch is sent again
    /// when that changes, and a watcher takes nothing else from an order that it has had.
    #[serde(default)]
    pub messages_from_people: u64,
}

/// The order to run a job's command. A worker that has had it before ignores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobOrder {
    pub watch: WatchOrder,
    /// The job's directory must be inside one of these.
    pub roots: Vec<PathBuf>,
    pub timeout_ms: Option<u64>,
}
