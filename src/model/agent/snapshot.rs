//! A host's reports about its agent, and the daemon's orders to the host.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::carried_over::{CarriedOver, Rule};
use super::request::{Answer, Request};
use super::usage::Usage;
use crate::model::limits::{
    BACKGROUND_TASKS, CONVERSATION_BYTES, LABEL_CHARS, QUESTIONS, REPLY_BYTES, REQUEST_TEXT_BYTES,
};
use crate::model::text::{clean, clean_line, cut, display_as_in_json, shorten};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    #[serde(default)]
    pub description: String,
}

/// Work that continues, or is scheduled, after an agent's turn has ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Background {
    pub tasks: Vec<Task>,
    pub subagents: usize,
    pub wakeup_at: Option<Timestamp>,
    pub resume_expected: bool,
}

impl Background {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How a turn ended, as the host reports it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Success,
    Error(String),
    /// The account's allowance is spent, until `resets_at` if the agent says so.
    Quota {
        reason: String,
        resets_at: Option<Timestamp>,
    },
    /// The conversation no longer fits in the model's context window.
    ContextFull(String),
    /// The model's provider cannot be used for now.
    Outage {
        cause: Cause,
        reason: String,
    },
    /// The agent cannot find the conversation that it was to resume.
    ConversationLost(String),
    /// The person interrupted the turn in their terminal.
    Interrupted,
}

/// Why a card is in `waiting_quota`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The account's allowance is spent.
    Quota,
    /// The provider answers with a server error or a temporary rate limit.
    Overloaded,
    /// No connection to the provider can be made or kept.
    Unreachable,
    /// The provider no longer accepts the login or the key.
    Login,
}

display_as_in_json!(Cause);

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::Quota => "the agent's quota is spent",
            Self::Overloaded => "the model's provider is overloaded",
            Self::Unreachable => "the model's provider cannot be reached",
            Self::Login => "the agent's login has expired or is refused",
        }
    }
}

/// The end of a turn. A host sends it again until the daemon has acknowledged its `serial`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub serial: u64,
    /// The daemon's number for the turn; `None` if the agent started it by itself.
    pub turn: Option<u64>,
    pub ending: Ending,
    pub reply: String,
}

/// A host's whole state. Each snapshot replaces the previous one, so losing one does no harm.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The number of the last turn that the host was given.
    pub accepted: u64,
    pub busy: bool,
    pub request: Option<Request>,
    pub background: Background,
    pub conversation: Option<String>,
    pub ended: Vec<TurnEnd>,
    /// The model has answered this host's agent at least once, if only with a tool call.
    pub model_answered: bool,
    /// The agent is gone, and this host can take no further turn.
    pub spent: bool,
    /// All that this host has counted. It only grows, so a repeated snapshot adds nothing.
    pub usage: Usage,
    /// `None` until the host has its assignment.
    pub carried_over: Option<CarriedOver>,
}

impl Snapshot {
    /// Cleans and bounds all text. A host runs as its user, so the daemon cannot trust it to.
    pub fn sanitized(mut self) -> Self {
        let label = |text: &mut String| *text = shorten(text, LABEL_CHARS);
        // A bad conversation id is dropped: it may be a path, and cleaning would change its target.
        self.conversation
            .take_if(|name| name.len() > CONVERSATION_BYTES || *name != clean_line(name));
        self.background.tasks.truncate(BACKGROUND_TASKS);
        for task in &mut self.background.tasks {
            label(&mut task.id);
            label(&mut task.description);
        }
        if let Some(request) = &mut self.request {
            label(&mut request.id);
            request.text = cut(clean(&request.text), REQUEST_TEXT_BYTES);
            // A rule is shown whole or not offered.
            request.always.take_if(|rule| rule.len() > Rule::BYTES);
            request.always = request.always.as_deref().map(clean_line);
            request.questions.truncate(QUESTIONS);
            for question in &mut request.questions {
                question.text = cut(clean(&question.text), REPLY_BYTES);
                question.options.truncate(QUESTIONS);
                question.options.iter_mut().for_each(label);
            }
        }
        self.carried_over = self.carried_over.map(CarriedOver::sanitized);
        for end in &mut self.ended {
            end.reply = cut(clean(&end.reply), REPLY_BYTES);
            if let Ending::Error(reason)
            | Ending::Quota { reason, .. }
            | Ending::Outage { reason, .. }
            | Ending::ConversationLost(reason)
            | Ending::ContextFull(reason) = &mut end.ending
            {
                *reason = cut(clean(reason), REPLY_BYTES);
            }
        }
        self
    }
}

/// An order from the daemon to a host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostOrder {
    Turn {
        number: u64,
        text: String,
        automatic: bool,
    },
    Answer {
        request: String,
        answer: Answer,
    },
    Acknowledge {
        serial: u64,
    },
    AcknowledgeNews {
        serial: u64,
    },
    /// End this background task, which has run longer than `background_ceiling`.
    Abandon {
        task: String,
    },
}

/// A host's report about a session in a person's terminal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalNews {
    /// The conversation is already open in a terminal, so the host has started no agent.
    FoundOpen,
    /// The person has typed this message.
    Prompted(String),
    /// Claude Code's current permission mode, which a later headless resume must use too.
    PermissionMode(String),
}
