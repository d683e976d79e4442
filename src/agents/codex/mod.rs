//! Codex.

mod calls;
mod flags;
mod launch;
mod outcome;
mod protocol;
mod requests;
mod sandbox;
pub mod session;
mod setup;
mod terminal;
mod usage;

use super::definition::{Definition, Diagnostics, TerminalUi};

pub const DEFINITION: Definition = Definition {
    flags: &flags::FLAGS,
    terminal_ui: Some(TerminalUi {
        resume_argument: "resume",
        // Codex runs a thread's turns in one process, however many terminals show the thread.
        allows_several_terminals: true,
        parse_hook: None,
        pid_variable: None,
        modes_without_approval: &[],
        query_session: Some(session::query),
        marker_variable: session::THREAD_VARIABLE,
        session_variable: session::THREAD_VARIABLE,
        sandbox_variable: Some("CODEX_SANDBOX_NETWORK_DISABLED"),
    }),
    is_open_in_terminal: terminal::is_open,
    connect: |assignment, variables| Ok(Box::new(terminal::Thread::new(assignment, variables))),
    can_commit: sandbox::can_commit,
    saved_usage: usage::saved,
    installer: Some(&setup::INSTALLER),
    diagnostics: Some(Diagnostics {
        tested_version: protocol::TESTED.version,
        login_arguments: &["login", "status"],
        is_logged_in: |output| output.status.success(),
        login_fix: "Run `codex login`. A model provider of your own needs only its key: stib env keep NAME",
    }),
    ..Definition::new(|assignment| Box::new(protocol::Codex::new(assignment)))
};
