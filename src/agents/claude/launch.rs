//! Claude Code's command line.

use serde_json::json;

use crate::agents::briefing::briefing;
use crate::agents::verbs::unprompted_verbs;
use crate::api::workers::Assignment;

const BRIEFING_FLAG: &str = "--append-system-prompt";
const SETTINGS_FLAG: &str = "--settings";
const PROTOCOL: &str = "-p --input-format stream-json --output-format stream-json --verbose --permission-prompt-tool stdio";

/// The person's arguments come first, since the program may be a wrapper such as `npx`.
pub fn arguments(assignment: &Assignment) -> Vec<String> {
    let theirs = &assignment.setup.agent.args;
    let verbs = unprompted_verbs(&assignment.setup);
    let mut arguments = theirs.clone();
    arguments.push("--allowedTools".into());
    arguments.extend(verbs.iter().map(|verb| format!("Bash(stib {verb}:*)")));

    // Claude keeps only the last of each of these flags, and the person's must not be lost.
    if last_value(theirs, SETTINGS_FLAG).is_none() {
        let exempt: Vec<String> = verbs.iter().map(|verb| format!("stib {verb} *")).collect();
        let settings = json!({"sandbox": {"excludedCommands": exempt}});
        arguments.extend([SETTINGS_FLAG.into(), settings.to_string()]);
    }
    let own = briefing(assignment);
    let told = last_value(theirs, BRIEFING_FLAG).map(|told| format!("{told}\n\n{own}"));
    arguments.extend([BRIEFING_FLAG.into(), told.unwrap_or(own)]);
    arguments.extend(PROTOCOL.split(' ').map(String::from));
    arguments
}

fn last_value<'a>(arguments: &'a [String], flag: &str) -> Option<&'a str> {
    let mut backwards = arguments.iter().enumerate().rev();
    backwards.find_map(|(at, argument)| match argument.strip_prefix(flag)? {
        "" => arguments.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}
