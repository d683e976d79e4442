//! The record of where a card's conversation stands. The rules that change it are in the folder above.

pub mod ages;
pub mod host;
pub mod message;
pub mod outage;

use std::collections::VecDeque;

use super::state::{Outcome, Parked};
use crate::model::agent::{Background, Ending, Origin, Request, RequestKind};
use crate::model::delivery::notification::Audience;
use crate::model::delivery::wakes::Wakes;
use crate::model::ids::ProcessId;
use crate::model::time::Moment;
use ages::Ages;
use host::Host;
use message::{Message, Pause};
use outage::Outage;

/// Where a card's conversation stands.
#[derive(Debug, Clone, Default, PartialEq)]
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

/// A turn that Stib has started and that has not ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub number: u64,
    /// `None` if it carries a follow-up.
    pub origin: Option<Origin>,
    /// Kept until the host says that it has it.
    pub text: Option<String>,
    /// A message's text, until the model answers. It may have to go to another process.
    pub unanswered: Option<String>,
    /// It only finds out whether an outage is over.
    pub is_probe: bool,
    /// Its text starts with the task and the agent's last reply.
    pub has_recap: bool,
}

impl Turn {
    pub fn is_follow_up(&self) -> bool {
        self.origin.is_none()
    }

    /// Whether its text may quote what no person wrote, and so must not be read as a command.
    pub fn is_automatic(&self) -> bool {
        self.has_recap || matches!(self.origin, None | Some(Origin::Stib | Origin::Lead))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Terminal {
    pub boot: String,
    /// The agent's process, whose descendants are this card's agent. `None` if it is not known.
    pub process: Option<ProcessId>,
    /// When to start a relay again, after one was lost.
    pub retry_at: Option<Moment>,
}

/// The state that a script has reported.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reported {
    /// It outlasts the program, until a person's message comes.
    pub waiting: Option<RequestKind>,
    /// How this turn counts as having ended, whatever the exit status.
    pub ending: Option<Ending>,
}
