//! The trigger of `stib when event`, and the `stib emit` that fires it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::source::EVENT_BYTES;
use crate::model::ids::{CardId, Uid};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, clean_line, trimmed};
use crate::model::time::DAY;

const NAME_CHARS: usize = 100;
/// Leaves room in an event for the names of the event and of its sender.
pub const EMIT_BYTES: usize = EVENT_BYTES - 1024;
/// How long after an emit a new wait for that name is told of it.
pub const EMIT_MEMORY: Duration = DAY;

/// A wait for each `stib emit` of one name. These are also its options in the public interface.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EventWait {
    pub name: String,
    pub once: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Emit {
    pub name: String,
    pub at: Timestamp,
    /// The person who sent it, or who owns the agent or the job that did.
    pub person: Uid,
    /// The card whose agent sent it.
    pub agent: Option<CardId>,
    /// The sender in words, such as `job 7 of card #stib:905`.
    pub sender: String,
    pub text: String,
}

/// An event's name in the form in which names are compared.
pub fn event_name(typed: &str) -> Result<String, Refusal> {
    let name = trimmed(typed).to_lowercase();
    if name.chars().count() > NAME_CHARS {
        return Err(Refusal::TooLong {
            what: "event's name",
            limit: NAME_CHARS,
            unit: "characters",
        });
    }
    if name.is_empty() || name != clean_line(&name) {
        let advice = "give the event a name of plain text on one line, such as deployed";
        return Err(Refusal::WaitInvalid(advice.into()));
    }
    Ok(name)
}

/// An emit's text, as agents are given it.
pub fn emit_text(typed: &str) -> Result<String, Refusal> {
    Refusal::check_length("event's text", typed, EMIT_BYTES)?;
    Ok(clean(typed))
}

impl EventWait {
    pub fn condition(&self) -> String {
        let which = if self.once { "the next" } else { "each" };
        format!("at {which} `stib emit {}`", self.name)
    }
}

impl Emit {
    /// The text of the event for a wait that hears this.
    pub fn event(&self) -> String {
        let text = format!("{}, from {}\n{}", self.name, self.sender, self.text);
        text.trim_end().into()
    }
}
