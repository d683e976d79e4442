//! Claude Code.

mod background;
mod flags;
pub mod hooks;
mod launch;
mod outcome;
mod protocol;
mod requests;
mod rules;
mod setup;
mod usage;

use super::definition::{Definition, Diagnostics, TerminalUi};
use super::terminal::hooked;
use crate::sys;

const SESSION_VARIABLE: &str = "CLAUDE_CODE_SESSION_ID";
pub const SANDBOX_VARIABLE: &str = "SANDBOX_RUNTIME";

pub const DEFINITION: Definition = Definition {
    flags: &flags::FLAGS,
    terminal_ui: Some(TerminalUi {
        resume_argument: "--resume",
        allows_several_terminals: false,
        parse_hook: Some(hooks::parse),
        pid_variable: Some("CLAUDE_PID"),
        modes_without_approval: &["bypassPermissions", "dontAsk"],
        query_session: None,
        marker_variable: "CLAUDECODE",
        session_variable: SESSION_VARIABLE,
        sandbox_variable: Some(SANDBOX_VARIABLE),
    }),
    connect: |assignment, variables| hooked::connect(assignment, &variables, hooks::QUIRKS),
    saved_usage: usage::saved,
    installer: Some(&setup::INSTALLER),
    diagnostics: Some(Diagnostics {
        tested_version: protocol::TESTED.version,
        login_arguments: &["auth", "status"],
        is_logged_in: |output| output.status.success(),
        login_fix: "Run `claude auth login`, or pass on a key: stib env keep ANTHROPIC_API_KEY",
    }),
    ..Definition::new(|assignment| Box::new(protocol::Claude::new(assignment)))
};

/// This process's conversation, if it runs in Claude Code's sandbox. The sandbox hides the
/// processes outside it, so only a variable can name the session.
pub fn sandboxed_conversation() -> Option<String> {
    sys::variable(SANDBOX_VARIABLE).and(sys::variable(SESSION_VARIABLE))
}
