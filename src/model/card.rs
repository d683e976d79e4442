//! A card: one agent conversation, with its waits and all that is queued for it.

use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent::{AgentSpec, Background, Request, RequestKind};
use super::environment::Environment;
use super::hosting::Host;
use super::ids::{CardId, ColumnId, ProjectId, Uid};
use super::monitor::Monitor;
use super::outbox::Outbox;
use super::project::Project;
use super::time::Moment;
use super::turns::Turn;
use super::wakes::Wakes;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub id: CardId,
    pub project: ProjectId,
    pub number: i64,
    pub column: ColumnId,
    pub owner: Uid,
    pub title: String,
    pub created_at: Timestamp,
    pub setup: Setup,
    pub progress: Progress,
    pub outbox: Outbox,
    /// Stored in rows of their own, since they are looked up by id.
    #[serde(skip)]
    pub monitors: Vec<Monitor>,
}

/// What a card's agent is started with, the first time and at every resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub agent: AgentSpec,
    pub directory: PathBuf,
    pub worktrees: Vec<PathBuf>,
    pub environment: Environment,
    pub allow_monitors: bool,
    /// Its agent may start cards of its own, and direct them.
    pub can_delegate: bool,
}

/// Where a card's conversation stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The agent's own name for the conversation, by which it is resumed.
    pub conversation: Option<String>,
    pub messages: VecDeque<String>,
    pub last_turn: u64,
    pub turn: Option<Turn>,
    pub host: Option<Host>,
    pub request: Option<Request>,
    pub background: Background,
    pub outcome: Outcome,
    pub last_reply: String,
    pub parked: Option<Parked>,
    /// Since when a start has been waiting for a free place.
    pub deferred_since: Option<Moment>,
    pub wakes: Wakes,
}

/// How the last turn ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Idle,
    Success,
    Error(String),
}

/// Why no event may start a card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parked {
    Stopped,
    Failures,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Idle,
    Success,
    Error,
    WaitingInput,
    WaitingPlan,
    Deferred,
}

impl State {
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Idle | Self::Success | Self::Error)
    }

    pub fn needs_person(self) -> bool {
        matches!(self, Self::WaitingInput | Self::WaitingPlan)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How far a card must have come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    #[default]
    Stopped,
    Settled,
    Done,
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Card {
    pub fn state(&self) -> State {
        let progress = &self.progress;
        if let Some(request) = &progress.request {
            return match request.kind {
                RequestKind::Plan => State::WaitingPlan,
                RequestKind::Approval | RequestKind::Question => State::WaitingInput,
            };
        }
        if progress.turn.is_some() || progress.host.as_ref().is_some_and(|host| host.busy) {
            return State::Running;
        }
        if progress.deferred_since.is_some() {
            return State::Deferred;
        }
        match progress.outcome {
            Outcome::Idle => State::Idle,
            Outcome::Success => State::Success,
            Outcome::Error(_) => State::Error,
        }
    }

    pub fn is_settled(&self) -> bool {
        self.state().is_stopped() && self.progress.background.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.is_settled() && self.monitors.is_empty() && self.outbox.is_empty()
    }

    pub fn has_reached(&self, until: Until) -> bool {
        match until {
            Until::Stopped => self.state().is_stopped(),
            Until::Settled => self.is_settled(),
            Until::Done => self.is_done(),
        }
    }

    /// Whether a starting daemon has anything to take up here, beside running monitors.
    pub fn is_in_motion(&self) -> bool {
        let progress = &self.progress;
        progress.host.is_some()
            || progress.turn.is_some()
            || !progress.messages.is_empty()
            || !self.outbox.is_empty()
    }

    /// Whether it counts against the number of agents that may be at work.
    pub fn holds_place(&self) -> bool {
        let state = self.state();
        state == State::Running || (state.is_stopped() && !self.progress.background.is_empty())
    }

    /// The folders in which this card's commands may run.
    pub fn roots(&self, project: &Project) -> Vec<PathBuf> {
        let worktrees = self.setup.worktrees.iter();
        [&project.path]
            .into_iter()
            .chain(worktrees)
            .cloned()
            .collect()
    }
}
