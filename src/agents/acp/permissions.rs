//! An ACP agent's requests for permission to call a tool.

use std::path::Path;

use serde_json::{Value, json};

use super::calls;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::protocol::scope::{Scope, command_prefix, same_request};
use crate::agents::tool_calls::edit::Stage;
use crate::agents::verbs::{is_one_of, literal_words};
use crate::model::agent::Rule;

/// The fields that a shell tool's input may have and still be approved automatically. Any other
/// field, such as an environment or a shell, could change what runs.
const PLAIN_FIELDS: [&str; 7] = [
    "command",
    "description",
    "timeout",
    "run_in_background",
    "dangerouslyDisableSandbox",
    "cwd",
    "workdir",
];

/// Whether the call runs one of `verbs` and does nothing else.
pub fn is_unprompted(call: &Value, verbs: &[&str]) -> bool {
    plain_command(call).is_some_and(|command| is_one_of(command, verbs))
}

fn plain_command(call: &Value) -> Option<&str> {
    let mut names = call["rawInput"].as_object()?.keys();
    let is_plain =
        call["kind"] == "execute" && names.all(|name| PLAIN_FIELDS.contains(&name.as_str()));
    call["rawInput"]["command"].as_str().filter(|_| is_plain)
}

pub fn draft(call: &Value, options: &Value, folder: &Path) -> RequestDraft {
    let asked = calls::describe(call, Stage::Asked(Some(folder)));
    // For a change of mode, the "always" options choose the mode.
    let always = list(options)
        .find(|option| option["kind"] == "allow_always")
        .filter(|_| call["kind"] != "switch_mode");
    let rules = always.map(|option| rules(call, text(&option["name"]), &asked));
    RequestDraft::approval(asked).with_scope(Scope::of(rules.unwrap_or_default()))
}

/// The protocol does not say what an "always" option covers. So the rule is the narrowest that any
/// agent means by it, unless the option's name has a pattern for the command, such as `git push *`.
fn rules(call: &Value, option_name: &str, asked: &str) -> Vec<Rule> {
    let files = calls::edited_files(call);
    if call["kind"] == "edit" && !files.is_empty() {
        return files
            .into_iter()
            .map(|path| Rule::File(path.into()))
            .collect();
    }
    // The name may quote the command, so a pattern that the command has itself is not the agent's.
    let words = plain_command(call)
        .filter(|command| !command.contains('*'))
        .and_then(literal_words)
        .unwrap_or_default();
    let named = (1..=words.len())
        .filter_map(|length| command_prefix(&words[..length]))
        .find(|rule| option_name.contains(&format!(" {rule}")));
    vec![named.unwrap_or_else(|| same_request(asked))]
}

/// Allows or rejects the call once. Some agents save an "always" option in the repository's settings.
pub fn response(request: &Value, allows: bool) -> Value {
    let kind = if allows { "allow_once" } else { "reject_once" };
    match list(&request["params"]["options"]).find(|option| option["kind"] == kind) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}
