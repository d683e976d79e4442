//! An ACP agent's requests for permission to call a tool.

use serde_json::{Value, json};

use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::verbs::is_one_of;

/// The fields that a shell tool's input may have and still be approved automatically. Any other
/// field, such as an environment or a shell, could change what runs.
const PLAIN_FIELDS: [&str; 6] = [
    "command",
    "description",
    "timeout",
    "run_in_background",
    "dangerouslyDisableSandbox",
    "cwd",
];

/// Whether the call runs one of `verbs` and does nothing else.
pub fn is_unprompted(call: &Value, verbs: &[&str]) -> bool {
    let input = &call["rawInput"];
    let mut fields = input.as_object().into_iter().flatten();
    call["kind"] == "execute"
        && fields.all(|(name, _)| PLAIN_FIELDS.contains(&name.as_str()))
        && is_one_of(text(&input["command"]), verbs)
}

pub fn draft(call: &Value) -> RequestDraft {
    RequestDraft::approval(match &call["rawInput"] {
        Value::Null => text(&call["title"]).into(),
        input => format!("{}\n{input}", text(&call["title"])),
    })
}

/// Allows or rejects the call once. An "always" option would widen what the agent may do.
pub fn response(request: &Value, allows: bool) -> Value {
    let kind = if allows { "allow_once" } else { "reject_once" };
    match list(&request["params"]["options"]).find(|option| option["kind"] == kind) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}
