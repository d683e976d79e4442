//! Pi.

mod dialogs;
mod flags;
mod launch;
mod protocol;
mod setup;
mod usage;

use super::claude;
use super::definition::{Definition, Diagnostics, TerminalUi};
use super::terminal::session::TerminalSession;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;
use crate::sys;

/// Set by the Pi package to `pi:` followed by the session's file.
pub const SESSION_VARIABLE: &str = "STIB_SESSION";

pub const DEFINITION: Definition = Definition {
    flags: &flags::FLAGS,
    terminal_ui: Some(TerminalUi {
        resume_argument: "--session",
        allows_several_terminals: false,
        // Stib's extension for Pi sends its events in the form of Claude Code's hooks.
        parse_hook: Some(claude::hooks::parse),
        pid_variable: None,
        modes_without_approval: &[],
        query_session: None,
        marker_variable: "PI_SESSION_ID",
        session_variable: SESSION_VARIABLE,
        sandbox_variable: None,
    }),
    saved_usage: |file, _| usage::saved(file),
    installer: Some(&setup::INSTALLER),
    diagnostics: Some(Diagnostics {
        tested_version: protocol::TESTED.version,
        login_arguments: &["--list-models"],
        // Pi exits 0 either way.
        is_logged_in: |output| output.status.success() && !output.stdout.starts_with(b"No models"),
        login_fix: "Use /login in pi, or pass on your provider's key: stib env keep NAME",
    }),
    ..Definition::new(|assignment| Box::new(protocol::Pi::new(assignment)))
};

/// The session of a Pi that has loaded the Actions tools without the session extension.
pub fn session_without_hooks(parent: Option<ProcessId>) -> Option<TerminalSession> {
    Some(TerminalSession {
        agent: AgentKind::Pi,
        conversation: sys::variable(SESSION_VARIABLE)?.strip_prefix("pi:")?.into(),
        process: parent,
        record: None,
    })
}
