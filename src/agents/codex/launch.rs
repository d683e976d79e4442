//! Codex's command line, and the settings of a card's thread.

use serde_json::{Value, json};

use crate::agents::briefing::briefing;
use crate::api::workers::Assignment;

const SANDBOX_ADVICE: &str = "\
Your sandbox blocks Stib's socket, so run each `stib` command with escalated permissions \
(sandbox_permissions: require_escalated). Those that read or watch are approved automatically.";

/// The app-server accepts these flags and ignores them, so they become the thread's settings.
const THREAD_FLAGS: [(&str, [&str; 2]); 3] = [
    ("model", ["-m", "--model"]),
    ("sandbox", ["-s", "--sandbox"]),
    ("approvalPolicy", ["-a", "--ask-for-approval"]),
];

pub fn arguments(assignment: &Assignment) -> Vec<String> {
    [&assignment.setup.agent.args[..], &["app-server".into()]].concat()
}

/// Unlike a thread's instructions, this leaves the person's own alone and also reaches a thread
/// that they began. Codex adds it to the history only when it changes.
pub fn turn_context(assignment: &Assignment) -> Value {
    let told = format!("{}\n\n{SANDBOX_ADVICE}", briefing(assignment));
    json!({"stib": {"kind": "application", "value": told}})
}

pub fn thread_settings(assignment: &Assignment) -> Value {
    let mut settings = json!({
        "cwd": assignment.setup.directory.to_string_lossy(),
        "config": {
            // A login shell would reset PATH, and lose `stib` and the person's tools with it.
            "allow_login_shell": false,
            // Codex would wait for an unreachable provider for ever, and nobody would be told.
            "features.unbounded_connection_retries": false,
        },
    });
    for (setting, flags) in THREAD_FLAGS {
        let agent = &assignment.setup.agent;
        if let Some(value) = flags.iter().find_map(|flag| agent.value_of(flag)) {
            settings[setting] = value.into();
        }
    }
    settings
}
