//! Claude Code's command line.

use serde_json::json;

use crate::agents::briefing::briefing;
use crate::agents::verbs::unprompted_verbs;
use crate::api::workers::Assignment;

const BRIEFING_FLAG: &str = "--append-system-prompt";
const SETTINGS_FLAG: &str = "--settings";
const PROTOCOL: &str = "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio";

pub fn allow_rule(verb: &str) -> String {
    format!("Bash(stib {verb}:*)")
}

pub fn sandbox_exclusion(verb: &str) -> String {
    format!("stib {verb} *")
}

/// The person's arguments come first, since the program may be a wrapper such as `npx`.
pub fn arguments(assignment: &Assignment) -> Vec<String> {
    let agent = &assignment.setup.agent;
    let verbs = unprompted_verbs(&assignment.setup);
    let mut arguments = agent.args.clone();
    arguments.push("--allowedTools".into());
    arguments.extend(verbs.iter().map(|verb| allow_rule(verb)));

    // Claude keeps only the last of each of these flags, and the person's must not be lost.
    if agent.value_of(SETTINGS_FLAG).is_none() {
        let exempt: Vec<String> = verbs.iter().map(|verb| sandbox_exclusion(verb)).collect();
        let settings = json!({"sandbox": {"excludedCommands": exempt}});
        arguments.extend([SETTINGS_FLAG.into(), settings.to_string()]);
    }
    let own = briefing(assignment);
    let told = agent
        .value_of(BRIEFING_FLAG)
        .map(|told| format!("{told}\n\n{own}"));
    arguments.extend([BRIEFING_FLAG.into(), told.unwrap_or(own)]);
    arguments.extend(PROTOCOL.split(' ').map(String::from));
    arguments
}
