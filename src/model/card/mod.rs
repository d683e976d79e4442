//! A card: one agent conversation, with its waits and all that is queued for it.

pub mod background;
pub mod folders;
pub mod host;
pub mod leftovers;
pub mod messages;
pub mod outage;
pub mod reference;
pub mod terminal;
pub mod turn_end;
pub mod turns;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent::{AgentSpec, Background, Request, RequestKind};
use super::delivery::notification::Audience;
use super::delivery::outbox::Outbox;
use super::delivery::wakes::Wakes;
use super::environment::Environment;
use super::ids::{CardId, ColumnId, ProjectId, Uid};
use super::text::display_as_in_json;
use super::time::Moment;
use super::wait::card_watch::Watch;
use super::wait::command::Monitor;
use super::wait::source::ActionsWatch;
use background::{Ages, Reported};
use host::Host;
use messages::{Message, Pause, PauseKind};
use outage::Outage;
use terminal::Terminal;
use turns::Turn;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub id: CardId,
    pub project: ProjectId,
    pub number: i64,
    pub column: ColumnId,
    pub owner: Uid,
    pub title: String,
    pub created_at: Timestamp,
    pub shelf: Option<Shelf>,
    /// Those beside the owner who may change it.
    pub shared_with: BTreeSet<Uid>,
    /// The card whose agent started this one.
    pub lead: Option<CardId>,
    /// Its first message, until it enters an active column.
    pub draft: Option<String>,
    pub setup: Setup,
    pub progress: Progress,
    pub outbox: Outbox,
    /// Waits are stored in rows of their own, since they are looked up by id and by target.
    #[serde(skip)]
    pub monitors: Vec<Monitor>,
    #[serde(skip)]
    pub watches: Vec<Watch>,
    #[serde(skip)]
    pub actions: Vec<ActionsWatch>,
}

/// Where a card is that has been taken off the board.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    Archived,
    Trashed,
}

/// A git worktree that was made for a card, and goes when the card is deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
}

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

/// Where a card's conversation stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The agent's own name for the conversation, by which it is resumed.
    pub conversation: Option<String>,
    /// The person's own terminal, while the conversation is open in one.
    pub terminal: Option<Terminal>,
    pub messages: VecDeque<Message>,
    /// Messages that waited for their start time when the card went to a passive column.
    pub held_messages: VecDeque<Message>,
    /// The first and the latest message, for a session that has to start afresh.
    pub task: Option<String>,
    pub last_message: String,
    pub is_fresh_session: bool,
    /// The model has not answered in the fresh session, so it may not know the task.
    pub needs_recap: bool,
    /// The agent did not find its conversation at the last try.
    pub is_conversation_missing: bool,
    /// The agent has been started, and its model has never answered. So its set-up may be wrong.
    pub lacks_first_answer: bool,
    pub outage: Option<Outage>,
    /// Whose run the latest is.
    pub audience: Audience,
    pub last_turn: u64,
    /// These two only grow, so that a watch can tell what is new.
    pub turns_ended: u64,
    pub requests_made: u64,
    pub turn: Option<Turn>,
    pub host: Option<Host>,
    pub request: Option<Request>,
    pub background: Background,
    pub ages: Ages,
    pub reported: Reported,
    pub outcome: Outcome,
    pub last_reply: String,
    pub parked: Option<Parked>,
    /// No lead or script undoes a person's `stop`.
    pub stopped_by_person: bool,
    pub pause: Option<Pause>,
    /// The start time of a first message that is not queued yet.
    pub draft_pause: Option<Pause>,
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
    WaitingQuota,
    WaitingFreshSession,
}

impl State {
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Idle | Self::Success | Self::Error)
    }

    pub fn waits_for_stib(self) -> bool {
        matches!(
            self,
            Self::Deferred | Self::WaitingQuota | Self::WaitingFreshSession
        )
    }

    pub fn needs_person(self) -> bool {
        matches!(self, Self::WaitingInput | Self::WaitingPlan)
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

display_as_in_json!(Shelf, State, Until);

impl Card {
    pub fn state(&self) -> State {
        let progress = &self.progress;
        let asked = progress.request.as_ref().map(|request| request.kind);
        if let Some(kind) = asked.or(progress.reported.waiting) {
            return match kind {
                RequestKind::Plan => State::WaitingPlan,
                RequestKind::Approval | RequestKind::Question => State::WaitingInput,
            };
        }
        if progress.turn.is_some() || progress.host.as_ref().is_some_and(|host| host.busy) {
            return State::Running;
        }
        match progress.pause.map(|pause| pause.kind) {
            Some(PauseKind::Quota) => return State::WaitingQuota,
            Some(PauseKind::FreshSession) => return State::WaitingFreshSession,
            Some(PauseKind::StartTime) => return State::Deferred,
            None if progress.deferred_since.is_some() => return State::Deferred,
            None => {}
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
        self.is_settled() && self.waits().next().is_none() && !self.has_queued()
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
            || progress.terminal.is_some()
            || self.has_queued()
            || self.watches.iter().any(Watch::is_due_soon)
    }

    /// Whether it counts against the number of agents that may be at work.
    pub fn holds_place(&self) -> bool {
        let state = self.state();
        state == State::Running || (!state.needs_person() && !self.progress.background.is_empty())
    }
}
