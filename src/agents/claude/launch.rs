//! Claude Code's command line.

use std::path::PathBuf;

use serde_json::json;

use super::flags::FLAGS;
use super::rules::ACCEPT_EDITS;
use crate::agents::briefing::briefing_with_exception;
use crate::agents::flags::CommandLine;
use crate::agents::protocol::session::Session;
use crate::agents::verbs::unprompted_verbs;
use crate::api::workers::Assignment;
use crate::model::agent::Rule;
use crate::model::card::terminal::MODE_FLAG;
use crate::sys::paths::{self, Lookup};

const BRIEFING_FLAG: &str = "--append-system-prompt";
const SETTINGS_FLAG: &str = "--settings";
const SOURCES_FLAG: &str = "--setting-sources";
/// Claude Code's variable for `--bare`, which is to become the default of `-p`.
const BARE_VARIABLE: &str = "CLAUDE_CODE_SIMPLE";
const PROTOCOL: &str = "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio";

pub fn settings_folder(lookup: Lookup) -> PathBuf {
    paths::named_or_at_home(lookup, "CLAUDE_CONFIG_DIR", ".claude")
}

pub fn allow_rule(verb: &str) -> String {
    format!("Bash(stib {verb}:*)")
}

pub fn sandbox_exclusion(verb: &str) -> String {
    format!("stib {verb} *")
}

/// The person's arguments come first, since the program may be a wrapper such as `npx`.
pub fn arguments(assignment: &Assignment, session: &mut Session) -> Vec<String> {
    let own = CommandLine::new(&assignment.setup.agent, &FLAGS);
    let verbs = unprompted_verbs(&assignment.setup);
    let mut arguments = own.headless(session);
    let asks_about_edits = matches!(own.last(MODE_FLAG), None | Some("default" | "manual"))
        && !own.has("--dangerously-skip-permissions");
    if asks_about_edits && assignment.carried_over.rules.contains(&Rule::AcceptEdits) {
        arguments.extend([MODE_FLAG, ACCEPT_EDITS].map(String::from));
    }
    arguments.push("--allowedTools".into());
    arguments.extend(verbs.iter().map(|verb| allow_rule(verb)));

    // Claude keeps only the last of each of these flags, and the person's must not be lost.
    if !own.has(SETTINGS_FLAG) {
        let exempt: Vec<String> = verbs.iter().map(|verb| sandbox_exclusion(verb)).collect();
        let settings = json!({"sandbox": {"excludedCommands": exempt}});
        arguments.extend([SETTINGS_FLAG.into(), settings.to_string()]);
    }
    let chooses_settings = [SOURCES_FLAG, "--restricted", "--safe-mode"].map(|flag| own.has(flag));
    if !chooses_settings.contains(&true) && !asks_for_bare(assignment, session) {
        arguments.extend([SOURCES_FLAG, "user,project,local"].map(String::from));
    }
    let briefing = briefing_with_exception(assignment, ", except your background tasks");
    let prompt = own
        .last(BRIEFING_FLAG)
        .map(|prompt| format!("{prompt}\n\n{briefing}"));
    arguments.extend([BRIEFING_FLAG.into(), prompt.unwrap_or(briefing)]);
    arguments.extend(PROTOCOL.split(' ').map(String::from));
    arguments
}

pub fn variables(assignment: &Assignment, session: &Session) -> Vec<(&'static str, String)> {
    let mut variables = vec![
        ("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS", "1".into()),
        // Without this, some refusals to start are only a line on stderr.
        ("CLAUDE_CODE_STARTUP_FAILURE_RESULTS", "1".into()),
    ];
    if !asks_for_bare(assignment, session) {
        variables.push((BARE_VARIABLE, "0".into()));
    }
    variables
}

/// Whether the person wants Claude Code without their hooks, plugins and `CLAUDE.md`.
pub fn asks_for_bare(assignment: &Assignment, session: &Session) -> bool {
    let set = session.variables.get(BARE_VARIABLE);
    set.is_some_and(|value| value != "0")
        || CommandLine::new(&assignment.setup.agent, &FLAGS).has("--bare")
}
