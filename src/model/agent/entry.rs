//! The entries of a card's transcript.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::limits::{ENTRY_BYTES, UNCLEANED_ENTRY_BYTES};
use crate::model::text::{clean, cut};

/// The sender of the message that starts a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Person,
    Automation,
    /// The agent that delegated the card.
    Lead,
    /// A column's prompt, after a hand-off.
    Column,
    /// Stib itself, resuming after a spent quota, an outage, or the end of a conversation.
    Stib,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Message,
    FollowUp,
    Reply,
    Tool,
    ToolResult,
    Stderr,
    Request,
    Answer,
    /// Stib's own remark, such as how a turn ended.
    Note,
}

/// One step of a conversation, as `stib logs` shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub kind: EntryKind,
    /// The sender, if the entry is a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Origin>,
    pub text: String,
}

impl Entry {
    pub fn new(at: Timestamp, kind: EntryKind, text: String) -> Self {
        Self {
            at,
            kind,
            from: None,
            text,
        }
    }

    pub fn sanitized(self) -> Self {
        let start = cut(self.text, UNCLEANED_ENTRY_BYTES);
        let text = cut(clean(&start), ENTRY_BYTES);
        Self { text, ..self }
    }
}
