//! The replies of the public interface.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::by_kind::WaitsByKind;
use crate::model::agent::{AgentSpec, Cause, Entry, Request, Task, Usage};
use crate::model::card::spending::SpendingLimits;
use crate::model::card::{Base, Parked, Shelf, State, Worktree};
use crate::model::delivery::history::HistoryEntry;
use crate::model::environment::Environment;
use crate::model::ids::{CardId, FollowUpId, WaitId};
use crate::model::refusal::Refusal;
use crate::model::text::display_as_in_json;
use crate::model::wait::waiting_for::WaitingFor;

display_as_in_json!(Mode, Reason);

/// How the daemon runs: as the system service, as a user service, or without systemd.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    System,
    User,
    Standalone,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    pub features: Vec<String>,
    pub launcher: Mode,
    pub pid: u32,
    pub socket: PathBuf,
    #[serde(default)]
    pub state_dir: PathBuf,
    pub started_at: Timestamp,
    pub user: String,
    /// The caller's card, if the caller is an agent.
    pub card: Option<CardId>,
    /// This count and the next two cover only what `user` owns.
    pub cards: usize,
    pub agents: usize,
    pub monitors: usize,
    pub disk_full: bool,
    /// The files of state that the daemon could not use, which belong to `user` or to nobody.
    #[serde(default)]
    pub set_aside: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CardView {
    pub id: CardId,
    #[serde(rename = "ref")]
    pub reference: String,
    pub title: String,
    pub project: String,
    pub column: String,
    pub owner: String,
    pub agent: String,
    pub directory: PathBuf,
    pub created_at: Timestamp,
    pub state: State,
    /// Why the card is in `waiting_quota`.
    pub cause: Option<Cause>,
    pub settled: bool,
    pub done: bool,
    pub parked: Option<Parked>,
    pub background: BackgroundView,
    pub request: Option<Request>,
    pub error: Option<String>,
    pub last_reply: String,
    pub conversation: Option<String>,
    /// Whether any process holds the conversation now.
    pub live: bool,
    pub waits: usize,
    pub queued_events: usize,
    pub queued_messages: usize,
    pub shelf: Option<Shelf>,
    /// When Stib will start the card, if it is paused until a time.
    pub resumes_at: Option<Timestamp>,
    pub lead: Option<CardId>,
    pub project_agent: bool,
    pub shared_with: Vec<String>,
    pub allow_monitors: bool,
    pub can_delegate: bool,
    /// The conversation is open in a person's terminal.
    pub terminal: bool,
    pub worktree: Option<Worktree>,
    pub attached_worktrees: Vec<PathBuf>,
    /// The waits that keep the card from being done.
    #[serde(default)]
    pub waiting_for: Vec<WaitingFor>,
    /// When the last turn ended.
    pub ended_at: Option<Timestamp>,
    /// The branch of `worktree`.
    pub branch: Option<String>,
    pub base: Option<Base>,
    #[serde(default)]
    pub usage: Usage,
    /// The sum over the cards that this one started.
    #[serde(default)]
    pub delegated_usage: Usage,
    #[serde(default)]
    pub limits: SpendingLimits,
    /// The newest of the rules that the answer `always` has added.
    #[serde(default)]
    pub always_allowed: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CardDetail {
    pub card: CardView,
    /// How the agent is started. Only for callers who may change the card.
    pub agent: Option<AgentSpec>,
    /// The card's stored variables. Only for the card's own agent.
    pub environment: Option<Environment>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SessionCard {
    pub card: Option<CardView>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tasks {
    pub tasks: Vec<Task>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectView {
    pub key: String,
    pub path: PathBuf,
    /// Where the caller's own cards run, until they accept `path`.
    pub earlier_path: Option<PathBuf>,
    pub creator: String,
    pub members: Vec<String>,
    pub columns: Vec<ColumnView>,
    pub agent: Option<CardId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ColumnView {
    pub name: String,
    pub active: bool,
    pub prompt: Option<String>,
    /// False if the column has a prompt that the caller has not accepted.
    pub accepted: bool,
    pub hand_off: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OneProject {
    pub project: ProjectView,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Projects {
    pub projects: Vec<ProjectView>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    pub cursor: u64,
    /// Changes were lost, as in a restart of the daemon, so the caller must reload everything.
    pub missed: bool,
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// `None` for a change of the project.
    pub card: Option<CardId>,
    pub state: Option<State>,
    pub record: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// Anything about the card or its waits.
    Card,
    State,
    Deleted,
    Project,
    /// With the settled record, for the card's owner alone.
    ActionsSettled,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackgroundView {
    pub tasks: usize,
    pub subagents: usize,
    pub wakeup_at: Option<Timestamp>,
    pub resume_expected: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OneCard {
    pub card: CardView,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CardPage {
    pub cards: Vec<CardView>,
    /// The `after` of the next page.
    pub next: Option<CardId>,
}

/// Why waiting for a card is over.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Stopped,
    Settled,
    Done,
    Parked,
    NeedsPerson,
    OutOfWakes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Waited {
    pub reason: Reason,
    pub card: CardView,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LogPage {
    pub entries: Vec<Entry>,
    pub cursor: u64,
    /// Set on an empty page, if the card is done or parked.
    pub ended: Option<Reason>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Why {
    pub card: CardView,
    pub armed: WaitsByKind,
    pub queued: Vec<Queued>,
    /// The follow-up that is in a running turn, or is waiting to be sent again.
    pub follow_up: Option<FollowUpView>,
    pub held: Option<Held>,
    pub wakes: WakesView,
    /// Newest first.
    pub history: Vec<HistoryEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Queued {
    pub wait: WaitId,
    pub events: usize,
    pub bytes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FollowUpView {
    pub id: FollowUpId,
    pub events: usize,
    pub failures: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub reason: String,
    pub message: String,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WakesView {
    pub last_hour: usize,
    pub last_day: usize,
    pub per_hour: usize,
    pub per_day: usize,
}

/// The parameters of the interface's one error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub code: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self {
            code: refusal.code().into(),
            message: refusal.to_string(),
            state: refusal.state(),
        }
    }
}
