//! The methods of the public interface, with their parameters.
//!
//! A `card` is any form of reference. An agent may leave it out to mean its own.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::actions::ActionsSpec;
use crate::model::agent::AgentSpec;
use crate::model::card::Until;
use crate::model::environment::Environment;
use crate::model::ids::{CardId, WaitId};
use crate::model::monitor::MonitorSpec;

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
    Send {
        card: String,
        text: String,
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
        /// Holds the reply until there is something to say.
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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Run {
    pub prompt: Option<String>,
    pub title: Option<String>,
    pub agent: AgentSpec,
    pub place: Place,
    #[serde(default)]
    pub environment: Environment,
    #[serde(default)]
    pub allow_monitors: bool,
}

/// Where the caller stands, with links resolved. The daemon may not be able to look for itself.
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
