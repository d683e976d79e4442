//! The kinds of agent, and how to start a card's agent.

use serde::{Deserialize, Serialize};

use crate::model::limits::{COMMAND_BYTES, LABEL_CHARS};
use crate::model::refusal::Refusal;
use crate::model::text::clean_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Pi,
    Acp,
    Command,
}

impl AgentKind {
    pub const ALL: [Self; 5] = [
        Self::Claude,
        Self::Codex,
        Self::Pi,
        Self::Acp,
        Self::Command,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Pi => "pi",
            Self::Acp => "acp",
            Self::Command => "command",
        }
    }

    /// Whether the agent can report a cost. Whether an ACP agent or a script does shows only in its turns.
    pub fn can_report_cost(self) -> bool {
        self != Self::Codex
    }

    /// The program that this kind runs unless told otherwise.
    pub fn usual_program(self) -> Option<&'static str> {
        match self {
            Self::Claude | Self::Codex | Self::Pi => Some(self.name()),
            Self::Acp | Self::Command => None,
        }
    }
}

/// How to start a card's agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    /// The name that the person gave: the kind's, or a profile's.
    pub name: String,
    pub kind: AgentKind,
    pub program: String,
    #[serde(default)]
    pub args: Vec<String>,
}

impl AgentSpec {
    pub fn check(&self) -> Result<(), Refusal> {
        let words = [self.program.as_str(), &self.args.join(" ")].join(" ");
        Refusal::check_length("agent's command line", &words, COMMAND_BYTES)?;
        Refusal::check_length("agent's name", &self.name, LABEL_CHARS)?;
        if self.program.is_empty() || words.contains('\0') || self.name != clean_line(&self.name) {
            return Err(Refusal::Invalid(
                "give the agent a program and a name, as plain text".into(),
            ));
        }
        Ok(())
    }
}
