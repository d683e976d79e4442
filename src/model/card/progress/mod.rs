//! The state of a card's conversation. The rules that change it are in the parent module.

pub mod ages;
pub mod host;
pub mod message;
pub mod outage;

use std::collections::VecDeque;

use jiff::Timestamp;

use super::state::{Outcome, Parked};
use crate::model::agent::{Background, CarriedOver, Ending, Origin, Request, RequestKind, Usage};
use crate::model::delivery::notification::Audience;
use crate::model::delivery::wakes::Wakes;
use crate::model::ids::{CardId, ProcessId};
use crate::model::time::Moment;
use crate::model::wait::card_group::Standing;
use ages::Ages;
use host::Host;
use message::{Message, Pause};
use outage::Outage;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    /// The agent's own name for the conversation, by which it is resumed.
    pub conversation: Option<String>,
    /// The person's own terminal, while the conversation is open in one.
    pub terminal: Option<Terminal>,
    /// The person typed the current turn's prompt in their own terminal.
    pub is_typed_turn: bool,
    pub messages: VecDeque<Message>,
    /// Messages that waited for their start time when the card went to a passive column.
    pub held_messages: VecDeque<Message>,
    /// The first message. It and `last_message` are quoted to a fresh session.
    pub task: Option<String>,
    pub last_message: String,
    pub is_fresh_session: bool,
    /// The model has not answered in the fresh session, so it may not know the task.
    pub needs_recap: bool,
    /// The agent did not find its conversation at the last try.
    pub is_conversation_missing: bool,
    /// The agent has been started, but its model has never answered, so its set-up may be wrong.
    pub lacks_first_answer: bool,
    pub outage: Option<Outage>,
    /// The audience of the latest turn.
    pub audience: Audience,
    pub last_turn: u64,
    /// This count and the next only grow, so that a card watch can tell what is new.
    pub turns_ended: u64,
    pub requests_made: u64,
    /// How many messages people have sent or typed. A source may hold events back until the next one.
    pub messages_from_people: u64,
    /// When the last turn ended.
    pub ended_at: Option<Timestamp>,
    pub turn: Option<Turn>,
    pub host: Option<Host>,
    pub request: Option<Request>,
    pub background: Background,
    pub ages: Ages,
    pub reported: Reported,
    pub outcome: Outcome,
    pub last_reply: String,
    pub parked: Option<Parked>,
    /// A person stopped the card, so a lead's or a script's message cannot restart it.
    pub stopped_by_person: bool,
    pub pause: Option<Pause>,
    /// The start time of a first message that is not queued yet.
    pub draft_pause: Option<Pause>,
    /// Since when the next turn has been waiting for a free slot.
    pub deferred_since: Option<Moment>,
    pub wakes: Wakes,
    /// What `stib when card` has last told the agent about each card, oldest first.
    pub told: Vec<(CardId, Standing)>,
    /// The card has had the warning that its waits may pause at a logout or a reboot.
    pub is_warned: bool,
    /// The sum over all of the card's turns.
    pub usage: Usage,
    /// The sum over the cards that this one started.
    pub delegated_usage: Usage,
    pub carried_over: CarriedOver,
}

/// A turn that Stib has started and that has not ended.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub number: u64,
    /// `None` if the turn carries a follow-up.
    pub origin: Option<Origin>,
    /// The prompt, kept until the host confirms that it has received it.
    pub text: Option<String>,
    /// The message's text, kept until the model answers in case another process needs it.
    pub unanswered: Option<String>,
    /// The turn only tests whether an outage is over.
    pub is_probe: bool,
    /// The prompt starts with the task and the agent's last reply.
    pub has_recap: bool,
}

impl Turn {
    pub fn is_follow_up(&self) -> bool {
        self.origin.is_none()
    }

    /// Whether the prompt may quote text that no person wrote, and so must not be run as a command.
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
    /// The input that the script waits for. Stays set after it exits, until a person writes.
    pub waiting: Option<RequestKind>,
    /// Overrides the ending that the script's exit status would give this turn.
    pub ending: Option<Ending>,
    /// The number of the last turn for which the script has reported usage, and that usage.
    pub usage: (u64, Usage),
}
