//! The table that each agent fills in, to tell the rest of Stib how to deal with it.

use std::io;
use std::process::Output;

use serde_json::Value;

use super::flags::table::FlagTable;
use super::protocol::session::Agent;
use super::setup::Installer;
use super::terminal::connection::TerminalConnection;
use super::terminal::record::Event;
use super::terminal::session::Resume;
use super::terminal::{files, hooked};
use crate::api::workers::Assignment;
use crate::client::failure::Failure;
use crate::model::agent::{AgentSpec, Usage};
use crate::model::environment::Environment;
use crate::sys::paths::Lookup;

pub struct Definition {
    /// Makes the state machine with which a host runs the agent.
    pub protocol: fn(&Assignment) -> Box<dyn Agent>,
    pub flags: &'static FlagTable,
    pub terminal_ui: Option<TerminalUi>,
    /// Whether the person has a conversation open in a process of their own.
    pub is_open_in_terminal: fn(&str, Lookup) -> bool,
    /// Connects a relay to the session in the person's terminal.
    pub connect: fn(&Assignment, Environment) -> io::Result<Box<dyn TerminalConnection>>,
    /// Whether the agent's sandbox, with these arguments, lets it commit in a worktree.
    pub can_commit: fn(&AgentSpec) -> bool,
    /// Reads a conversation's running total of usage from the agent's own file.
    pub saved_usage: fn(&str, Lookup) -> Option<Usage>,
    pub installer: Option<&'static Installer>,
    pub diagnostics: Option<Diagnostics>,
}

impl Definition {
    /// An agent that has only a protocol. If it is given a terminal UI, its sessions are found and
    /// woken through their hooks.
    pub const fn new(protocol: fn(&Assignment) -> Box<dyn Agent>) -> Self {
        Self {
            protocol,
            flags: &FlagTable::EMPTY,
            terminal_ui: None,
            is_open_in_terminal: files::has_live_process,
            connect: |assignment, variables| {
                hooked::connect(assignment, &variables, hooked::Quirks::NONE)
            },
            can_commit: |_| true,
            saved_usage: |_, _| None,
            installer: None,
            diagnostics: None,
        }
    }
}

/// The facts about an agent's terminal UI that the CLI needs, to open a session or to run inside
/// one.
#[derive(Clone, Copy)]
pub struct TerminalUi {
    /// The argument before the name of the conversation to resume.
    pub resume_argument: &'static str,
    /// Whether several terminals may show one conversation.
    pub allows_several_terminals: bool,
    /// Reads the input of `stib hook`. `None` for an agent without hooks.
    pub parse_hook: Option<fn(&Value) -> Option<Event>>,
    /// The variable that gives a hook the agent's pid, if the hook may not be the agent's child.
    pub pid_variable: Option<&'static str>,
    /// The permission modes, as hooks report them, in which the agent never asks for approval.
    pub modes_without_approval: &'static [&'static str],
    /// For an agent without hooks, whose sessions have no record.
    pub query_session: Option<QuerySession>,
    /// A variable that the agent always sets for its commands.
    pub marker_variable: &'static str,
    /// The variable that names the session for the agent's commands.
    pub session_variable: &'static str,
    /// The variable that is set for commands in the agent's sandbox, if it has one.
    pub sandbox_variable: Option<&'static str>,
}

/// Asks an agent how one of its conversations would be resumed.
pub type QuerySession = fn(conversation: &str, program: &str) -> Result<Resume, Failure>;

/// The facts that `stib doctor` needs to check an agent's usual program.
#[derive(Clone, Copy)]
pub struct Diagnostics {
    pub tested_version: &'static str,
    /// Arguments with which the program says whether it is logged in, without calling a model.
    pub login_arguments: &'static [&'static str],
    /// Reads the outcome of `login_arguments`.
    pub is_logged_in: fn(&Output) -> bool,
    pub login_fix: &'static str,
}
