//! Pi.

mod dialogs;
mod flags;
mod launch;
mod protocol;
mod setup;

use super::claude;
use super::definition::{Definition, Diagnostics, TerminalUi};

pub const DEFINITION: Definition = Definition {
    flags: &flags::FLAGS,
    terminal_ui: Some(TerminalUi {
        resume_argument: "--session",
        allows_several_terminals: false,
        // Stib's extension for Pi sends its events in the form of Claude Code's hooks.
        parse_hook: Some(claude::hooks::parse),
        pid_variable: None,
    }),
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
