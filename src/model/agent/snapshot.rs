//! What a host reports of its agent, and what the daemon orders the host to do.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::request::{Answer, Request};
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

/// Work that goes on, or is still to come, after an agent's turn has ended.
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
    /// The person has ended it in their terminal.
    Interrupted,
}

/// Why a card is in `waiting_quota`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The account's allowance is spent.
    Quota,
    /// The provider answers with a server error, or with a rate limit that passes.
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

/// All that a host knows. Each snapshot replaces the one before, so a lost one does no harm.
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
}

impl Snapshot {
    /// A host belongs to its user, so its word that the text is clean and bounded is not enough.
    pub fn sanitized(mut self) -> Self {
        let label = |text: &mut String| *text = shorten(text, LABEL_CHARS);
        // It may be a path, which would name another file if it were tidied.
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
            request.questions.truncate(QUESTIONS);
            for question in &mut request.questions {
                question.text = cut(clean(&question.text), REPLY_BYTES);
                question.options.truncate(QUESTIONS);
                question.options.iter_mut().for_each(label);
            }
        }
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

/// What the daemon tells a host.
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
    /// This background task has outlasted the ceiling, and is to be ended.
    Abandon {
        task: String,
    },
}

/// What a host has to tell of a terminal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TerminalNews {
    /// The conversation is open in one, so this host has started no agent.
    FoundOpen,
    /// The person has typed this message.
    Prompted(String),
    /// Claude Code's, which a resume without the terminal is to have too.
    PermissionMode(String),
}
