//! What a card keeps from one process of its agent for the next.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::usage::Usage;
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;

/// Past this many rules the oldest is dropped, and the agent asks about its requests again.
const KEPT_RULES: usize = 200;
/// Every list of cards has them, so they are few.
const SHOWN_RULES: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarriedOver {
    /// How much of the agent's running total for the conversation the card has counted.
    pub counted_total: Usage,
    /// What the person has allowed with `always`, oldest first.
    pub rules: Vec<Rule>,
}

impl CarriedOver {
    pub fn allow(&mut self, rule: Rule) {
        if rule.subject().len() <= Rule::BYTES && !self.rules.contains(&rule) {
            self.rules.push(rule);
        }
        if self.rules.len() > KEPT_RULES {
            self.rules.remove(0);
        }
    }

    /// The newest rules, for a person to read.
    pub fn shown_rules(&self) -> Vec<String> {
        let newest = &self.rules[self.rules.len().saturating_sub(SHOWN_RULES)..];
        let show = |rule: &Rule| shorten(&rule.to_string(), LABEL_CHARS);
        newest.iter().map(show).collect()
    }

    pub fn sanitized(mut self) -> Self {
        let sent = std::mem::take(&mut self.rules).into_iter().take(KEPT_RULES);
        sent.for_each(|rule| self.allow(rule));
        self
    }
}

/// A sort of request that a card's agent need not ask about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Calls of a tool, in the agent's notation, such as `Bash(npm test *)`.
    Tool(String),
    /// Single commands that start with these shell words.
    Prefix(String),
    /// Edits to this file.
    File(String),
    /// One more folder for Claude Code to work in.
    Folder(String),
    /// Claude Code's permission mode `acceptEdits`.
    AcceptEdits,
    /// Requests whose text has this digest.
    SameRequest(String),
}

impl Rule {
    /// The longest rule that is offered to a person, and kept.
    pub const BYTES: usize = 1024;

    fn subject(&self) -> &str {
        match self {
            Self::Tool(subject)
            | Self::Prefix(subject)
            | Self::File(subject)
            | Self::Folder(subject)
            | Self::SameRequest(subject) => subject,
            Self::AcceptEdits => "",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tool(rule) => write!(formatter, "{rule}"),
            Self::Prefix(words) => write!(formatter, "{words} *"),
            Self::File(path) => write!(formatter, "edits to {path}"),
            Self::Folder(path) => write!(formatter, "work in {path} as in the card's own folder"),
            Self::AcceptEdits => write!(
                formatter,
                "all edits, and commands such as rm and mv, in the card's folders"
            ),
            Self::SameRequest(_) => write!(formatter, "this same request"),
        }
    }
}
