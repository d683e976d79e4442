//! The agents that Stib can run. Each has a folder, whose `mod.rs` holds its `Definition`. The
//! other folders hold what agents share. This file picks the definition for an [`AgentKind`].

mod acp;
pub mod briefing;
pub mod claude;
pub mod codex;
mod command;
pub mod definition;
pub mod errors;
pub mod flags;
pub mod pi;
pub mod protocol;
pub mod setup;
pub mod terminal;
mod tool_calls;
pub mod verbs;

use std::io;

use crate::api::workers::Assignment;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::environment::Environment;
use crate::sys;
use crate::sys::paths::Lookup;
use definition::{Diagnostics, TerminalUi};
use flags::CommandLine;
pub use protocol::session::{Action, Agent, Prompt, Session};
use setup::Setup;
use terminal::connection::TerminalConnection;

/// One field of a kind's definition. The field is taken at compile time, so a program links only
/// the code of the fields that it uses. That keeps set-up and WebSockets out of `stib-worker`.
macro_rules! pick {
    ($kind:expr, $field:ident) => {
        match $kind {
            AgentKind::Claude => const { claude::DEFINITION.$field },
            AgentKind::Codex => const { codex::DEFINITION.$field },
            AgentKind::Pi => const { pi::DEFINITION.$field },
            AgentKind::Acp => const { acp::DEFINITION.$field },
            AgentKind::Command => const { command::DEFINITION.$field },
        }
    };
}

/// The protocol with which a host runs the assignment's agent.
pub fn for_assignment(assignment: &Assignment) -> Box<dyn Agent> {
    pick!(assignment.setup.agent.kind, protocol)(assignment)
}

/// Counts what the agent has saved about the conversation's usage and the card has not had yet, such
/// as that of a turn that was stopped or that ran in a terminal.
pub fn count_saved_usage(kind: AgentKind, conversation: Option<&str>, session: &mut Session) {
    let read = pick!(kind, saved_usage);
    let lookup = |name: &str| session.variables.get(name).cloned();
    if let Some(total) = conversation.and_then(|conversation| read(conversation, &lookup)) {
        session.restart_total_at(total);
    }
}

pub fn command_line(agent: &AgentSpec) -> CommandLine<'_> {
    CommandLine::new(agent, pick!(agent.kind, flags))
}

/// The part of a terminal session's arguments that a resume needs as well.
pub fn flags_for_resume(kind: AgentKind, arguments: &[String]) -> Vec<String> {
    flags::resume::kept_flags(pick!(kind, flags), arguments)
}

pub fn can_commit(agent: &AgentSpec) -> bool {
    pick!(agent.kind, can_commit)(agent)
}

pub fn terminal_ui(kind: AgentKind) -> Option<TerminalUi> {
    pick!(kind, terminal_ui)
}

/// The agents that have a terminal UI.
pub fn terminal_uis() -> impl Iterator<Item = (AgentKind, TerminalUi)> {
    (AgentKind::ALL.into_iter()).filter_map(|kind| Some((kind, terminal_ui(kind)?)))
}

/// The agent whose marker variable is set in this process, if any.
pub fn marked_in_environment() -> Option<AgentKind> {
    terminal_uis().find_map(|(kind, ui)| sys::variable(ui.marker_variable).map(|_| kind))
}

pub fn has_hooks(kind: AgentKind) -> bool {
    terminal_ui(kind).is_some_and(|ui| ui.parse_hook.is_some())
}

/// Whether the person has the conversation open in a process of their own.
pub fn is_open_in_terminal(kind: AgentKind, conversation: &str, lookup: Lookup) -> bool {
    pick!(kind, is_open_in_terminal)(conversation, lookup)
}

/// A relay's connection to the assignment's session.
pub fn connect(
    assignment: &Assignment,
    variables: Environment,
) -> io::Result<Box<dyn TerminalConnection>> {
    pick!(assignment.setup.agent.kind, connect)(assignment, variables)
}

/// Fails for an agent that `stib setup` does not support.
pub fn setup_of(kind: AgentKind, lookup: Lookup) -> io::Result<Setup> {
    let installer = pick!(kind, installer).ok_or(io::ErrorKind::Unsupported)?;
    Setup::new(kind, installer, lookup)
}

pub fn diagnostics(kind: AgentKind) -> Option<Diagnostics> {
    pick!(kind, diagnostics)
}
