//! Codex's command line, and the settings of a card's thread.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::flags::FLAGS;
use crate::agents::briefing::briefing;
use crate::agents::flags::CommandLine;
use crate::agents::protocol::session::Session;
use crate::api::workers::Assignment;
use crate::sys::paths::{self, Lookup};

const SANDBOX_ADVICE: &str = "\
Your sandbox blocks Stib's socket, so run each `stib` command with escalated permissions \
(sandbox_permissions: require_escalated). Those that read or watch are approved automatically.";

/// The app-server accepts these flags and ignores them, so they become the thread's settings.
const THREAD_FLAGS: [(&str, &str); 3] = [
    ("model", "--model"),
    ("sandbox", "--sandbox"),
    ("approvalPolicy", "--ask-for-approval"),
];
/// Settings that Stib turns off, unless a flag of the person's names them.
const TURNED_OFF: [&str; 2] = [
    // A login shell would reset PATH, and lose `stib` and the person's tools with it.
    "allow_login_shell",
    // Codex would wait for an unreachable provider for ever, and nobody would be told.
    "features.unbounded_connection_retries",
];

/// Codex's folder of settings and state.
pub fn home(lookup: Lookup) -> PathBuf {
    paths::named_or_at_home(lookup, "CODEX_HOME", ".codex")
}

/// The parameters of the `initialize` call, which opens each connection to an app-server.
pub fn initialize_params() -> Value {
    let client = json!({"name": "stib", "version": env!("CARGO_PKG_VERSION")});
    json!({"clientInfo": client, "capabilities": {"experimentalApi": true}})
}

pub fn arguments(assignment: &Assignment, session: &mut Session) -> Vec<String> {
    let mut arguments = CommandLine::new(&assignment.setup.agent, &FLAGS).headless(session);
    arguments.push("app-server".into());
    arguments
}

/// The briefing, as context for a turn. Unlike a thread's instructions, context leaves the person's
/// own instructions alone and also reaches a thread that they began. Codex adds it to the history
/// only when it changes.
pub fn turn_context(assignment: &Assignment) -> Value {
    let context = format!("{}\n\n{SANDBOX_ADVICE}", briefing(assignment));
    json!({"stib": {"kind": "application", "value": context}})
}

pub fn thread_settings(assignment: &Assignment) -> Value {
    let own = CommandLine::new(&assignment.setup.agent, &FLAGS);
    let directory = &assignment.setup.directory;
    let mut settings = json!({"cwd": directory.to_string_lossy(), "config": {}});
    let overrides = own.values("--config");
    let keys = overrides.iter().filter_map(|pair| pair.split('=').next());
    let features = own
        .values("--enable")
        .into_iter()
        .map(|name| format!("features.{name}"));
    let named: Vec<String> = keys.map(|key| key.trim().into()).chain(features).collect();
    for key in TURNED_OFF
        .into_iter()
        .filter(|key| !named.iter().any(|named| named == key))
    {
        settings["config"][key] = false.into();
    }
    if own.has("--search") {
        settings["config"]["web_search"] = "live".into();
    }
    if own.has("--approve-for-me") {
        settings["sandbox"] = "workspace-write".into();
        settings["approvalPolicy"] = "on-request".into();
        settings["approvalsReviewer"] = "auto_review".into();
    }
    if own.has("--dangerously-bypass-approvals-and-sandbox") {
        settings["sandbox"] = "danger-full-access".into();
        settings["approvalPolicy"] = "never".into();
    }
    for (setting, flag) in THREAD_FLAGS {
        if let Some(value) = own.last(flag) {
            settings[setting] = value.into();
        }
    }
    if own.has("--add-dir") {
        let added = own
            .values("--add-dir")
            .into_iter()
            .map(|added| directory.join(added));
        let roots = [directory.clone()].into_iter().chain(added);
        settings["runtimeWorkspaceRoots"] =
            roots.map(|root| json!(root.to_string_lossy())).collect();
    }
    settings
}

/// A warning for the person, if a flag of theirs has no effect on the thread that Codex has
/// `opened`.
pub fn caveat(assignment: &Assignment, opened: &Value) -> Option<String> {
    let adds_folders = CommandLine::new(&assignment.setup.agent, &FLAGS).has("--add-dir");
    (adds_folders && opened["sandbox"]["type"] == "readOnly").then(|| {
        "Codex's sandbox is read-only here, so it has to ask before it writes to a folder of \
         `--add-dir`. `--sandbox workspace-write` would let it"
            .into()
    })
}
