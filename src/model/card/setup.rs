//! Where and how a card's agent is started.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::agent::AgentSpec;
use crate::model::environment::Environment;

/// What a card's agent is started with, the first time and at every resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub agent: AgentSpec,
    pub directory: PathBuf,
    pub worktree: Option<Worktree>,
    /// Further folders in which its commands may run.
    pub worktrees: Vec<PathBuf>,
    pub environment: Environment,
    pub allow_monitors: bool,
    /// Its agent may start cards of its own, and direct them.
    pub can_delegate: bool,
}

/// A git worktree that was made for a card, and goes when the card is deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
}

/// What may stand in for a directory that has vanished. Only a worker can see which of them exist.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Substitutes {
    /// Best first. None of them leads out of the directory's worktree.
    pub folders: Vec<PathBuf>,
    /// The worktree that the directory lies in, if that is not the repository itself.
    pub worktree: Option<PathBuf>,
    /// The card's agent works in that worktree, so without it nothing of the card may run.
    pub is_agents_worktree: bool,
}
