//! The methods of the public interface, with their parameters.
//!
//! A `card` is any form of reference. An agent may leave it out to mean its own.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::by_kind::{ActionsSpec, MonitorSpec, WatchSpec};
use super::waits::WaitSpec;
use crate::model::agent::AgentSpec;
use crate::model::board::columns::ColumnSettings;
use crate::model::card::background::Report;
use crate::model::card::spending::SpendingLimits;
use crate::model::card::{Base, Until};
use crate::model::environment::Environment;
use crate::model::ids::{CardId, Uid, WaitId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "method",
    content = "parameters",
    rename_all_fields = "camelCase",
    deny_unknown_fields
)]
pub enum Call {
    Status {},
    Run(Box<Run>),
    /// Makes a card in a passive column, unless another is named.
    CreateCard(Box<Run>),
    CreateProjectAgent(Box<Run>),
    /// Says that a conversation is open in a person's terminal.
    OpenSession(Box<OpenSession>),
    Report(Report),
    Send {
        card: String,
        text: String,
        /// The message is not from a person, so nobody is notified of its turn.
        automation: Option<bool>,
    },
    Answer {
        card: String,
        words: Vec<String>,
        /// Answers only the request with this id.
        request: Option<String>,
    },
    Stop {
        card: String,
    },
    Logs {
        card: Option<String>,
        cursor: Option<u64>,
        /// Holds the reply until there are new entries, or the card is done or parked.
        follow: Option<bool>,
    },
    Wait {
        card: String,
        until: Option<Until>,
    },
    Why {
        card: Option<String>,
    },
    GetCard {
        card: Option<String>,
    },
    ListCards {
        project: Option<String>,
        after: Option<CardId>,
        /// Include archived and trashed cards.
        all: Option<bool>,
    },
    ListTasks {
        card: Option<String>,
    },
    MoveCard {
        card: String,
        column: String,
    },
    ArchiveCard {
        card: String,
    },
    TrashCard {
        card: String,
    },
    RestoreCard {
        card: String,
    },
    DeleteCard {
        card: String,
    },
    SetCard {
        card: String,
        settings: CardSettings,
    },
    ShareCard {
        card: String,
        user: String,
        revoke: Option<bool>,
    },
    AttachWorktree {
        card: String,
        directory: PathBuf,
        detach: Option<bool>,
    },
    ListProjects {},
    CreateProject {
        key: Option<String>,
        place: Place,
    },
    SetProject {
        project: String,
        key: Option<String>,
        path: Option<PathBuf>,
    },
    AcceptProject {
        project: String,
    },
    AddMember {
        project: String,
        user: String,
    },
    RemoveMember {
        project: String,
        user: String,
    },
    ResetProjectAgent {
        project: String,
    },
    AddColumn {
        project: String,
        settings: ColumnSettings,
    },
    SetColumn {
        project: String,
        column: String,
        settings: ColumnSettings,
    },
    RemoveColumn {
        project: String,
        column: String,
    },
    /// Without a cursor, replies at once with the current cursor.
    Changes {
        cursor: Option<u64>,
    },
    /// Checks the caller's set-up from inside a worker that runs as the caller.
    Probe {
        #[serde(default)]
        environment: Environment,
    },
    ArmWait {
        card: Option<String>,
        wait: Box<WaitSpec>,
    },
    /// Without a `card`, a person gets the waits of all their own cards, a page at a time.
    GetWaits {
        card: Option<String>,
        after: Option<CardId>,
    },
    GetWait {
        card: Option<String>,
        id: WaitId,
    },
    /// Needs either `ids` or `all`.
    CancelWaits {
        card: Option<String>,
        #[serde(default)]
        ids: Vec<WaitId>,
        all: Option<bool>,
    },
    /// Says where the log of a job is, also after its end.
    GetJob {
        card: Option<String>,
        id: WaitId,
    },
    /// An agent or a job may leave out `project` to mean its own.
    Emit {
        project: Option<String>,
        name: String,
        text: Option<String>,
    },
    /// Records that a card has been warned that its waits may pause, and says whether it had been.
    MarkWarned {
        card: Option<String>,
    },
    WatchCard {
        card: Option<String>,
        target: String,
        #[serde(default)]
        watch: WatchSpec,
    },
    Unwatch {
        card: Option<String>,
        id: WaitId,
    },
    AddMonitor {
        card: Option<String>,
        monitor: Box<MonitorSpec>,
    },
    ListWaits {
        card: Option<String>,
    },
    ShowMonitor {
        card: Option<String>,
        id: WaitId,
    },
    RemoveMonitor {
        card: Option<String>,
        id: WaitId,
    },
    WatchActions {
        card: Option<String>,
        watch: Box<ActionsSpec>,
    },
    ActionsStatus {
        card: Option<String>,
        watch_id: Option<String>,
    },
    /// Needs either `watch_id` or `all`.
    StopActions {
        card: Option<String>,
        watch_id: Option<String>,
        all: Option<bool>,
    },
    ListRemovedAccounts {},
    RemoveAccount {
        user: String,
    },
    RestoreAccount {
        account: String,
        user: String,
    },
    /// Deletes some of the account's cards. Repeat the call until none is left.
    PurgeAccount {
        account: String,
    },
}

impl Call {
    /// The card that the call names.
    pub fn card(&self) -> Option<&str> {
        match self {
            Self::Send { card, .. }
            | Self::Answer { card, .. }
            | Self::Stop { card }
            | Self::Wait { card, .. }
            | Self::MoveCard { card, .. }
            | Self::ArchiveCard { card }
            | Self::TrashCard { card }
            | Self::RestoreCard { card }
            | Self::DeleteCard { card }
            | Self::SetCard { card, .. }
            | Self::ShareCard { card, .. }
            | Self::AttachWorktree { card, .. } => Some(card),
            Self::Logs { card, .. }
            | Self::Why { card }
            | Self::GetCard { card }
            | Self::ListTasks { card }
            | Self::ArmWait { card, .. }
            | Self::GetWaits { card, .. }
            | Self::GetWait { card, .. }
            | Self::CancelWaits { card, .. }
            | Self::GetJob { card, .. }
            | Self::MarkWarned { card }
            | Self::WatchCard { card, .. }
            | Self::Unwatch { card, .. }
            | Self::AddMonitor { card, .. }
            | Self::ListWaits { card }
            | Self::ShowMonitor { card, .. }
            | Self::RemoveMonitor { card, .. }
            | Self::WatchActions { card, .. }
            | Self::ActionsStatus { card, .. }
            | Self::StopActions { card, .. } => card.as_deref(),
            _ => None,
        }
    }

    /// The user to whom the call gives something.
    pub fn user(&self) -> Option<&str> {
        match self {
            Self::AddMember { user, .. }
            | Self::ShareCard { user, .. }
            | Self::RestoreAccount { user, .. } => Some(user),
            _ => None,
        }
    }

    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::Status { .. }
                | Self::Logs { .. }
                | Self::Wait { .. }
                | Self::Why { .. }
                | Self::GetCard { .. }
                | Self::ListCards { .. }
                | Self::GetWaits { .. }
                | Self::GetWait { .. }
                | Self::GetJob { .. }
                | Self::ListWaits { .. }
                | Self::ShowMonitor { .. }
                | Self::ActionsStatus { .. }
                | Self::ListTasks { .. }
                | Self::ListProjects { .. }
                | Self::Changes { .. }
        )
    }

    pub fn is_about_accounts(&self) -> bool {
        matches!(
            self,
            Self::ListRemovedAccounts {}
                | Self::RemoveAccount { .. }
                | Self::RestoreAccount { .. }
                | Self::PurgeAccount { .. }
        )
    }
}

/// A removed account whose state is set aside, as the calls about accounts give it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovedAccountView {
    /// The spare uid under which its state is kept.
    pub id: Uid,
    pub name: String,
    pub uid: Uid,
    pub removed_at: Timestamp,
    pub cards: usize,
    pub projects: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    pub prompt: Option<String>,
    pub title: Option<String>,
    /// Left out by an agent that delegates, since the new card gets its lead's agent.
    pub agent: Option<AgentSpec>,
    pub place: Place,
    /// The key of the project, where `place` alone would not say which.
    pub project: Option<String>,
    pub column: Option<String>,
    /// The worktree of `place` was made for this card, on this branch.
    pub branch: Option<String>,
    pub environment: Environment,
    pub at: Option<Timestamp>,
    pub allow_monitors: bool,
    pub can_delegate: bool,
    pub automation: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<SpendingLimits>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenSession {
    pub conversation: String,
    /// The agent's process: the caller or one of its ancestors.
    pub pid: Option<i32>,
    /// The card to make if the conversation has none. Without it, such a conversation is left alone.
    pub adopt: Option<Run>,
}

/// Changes to a card. A field that is left out keeps its value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CardSettings {
    pub title: Option<String>,
    pub allow_monitors: Option<bool>,
    pub can_delegate: Option<bool>,
    pub at: Option<Timestamp>,
    /// Replaces both limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<SpendingLimits>,
    /// Must be of the kind that the card has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentSpec>,
    /// Drops the rules that the answer `always` has added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forget_always: Option<bool>,
}

/// The caller's location, with links resolved. The daemon may have no access to these folders.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Place {
    pub directory: PathBuf,
    /// `None` for a plain folder.
    pub repository: Option<PathBuf>,
    /// The linked worktree that `directory` is in, if any.
    pub worktree: Option<PathBuf>,
    /// The caller owns the repository or folder, so nobody else's project can keep them out of it.
    pub owned: bool,
}

impl Place {
    /// The folder that a project for this location is rooted at.
    pub fn home(&self) -> &Path {
        self.repository.as_ref().unwrap_or(&self.directory)
    }
}
