//! Codex's approvals and questions.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::calls::{describe_edit, edited_files, script};
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::protocol::scope::{Scope, command_prefix, same_request};
use crate::agents::tool_calls::edit::Stage;
use crate::agents::tool_calls::field;
use crate::agents::verbs::{is_one_of, literal_words};
use crate::model::agent::{Answer, Rule};

const COMMAND: &str = "item/commandExecution/requestApproval";
pub const EDIT: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const QUESTIONS: &str = "item/tool/requestUserInput";
const MCP: &str = "mcpServer/elicitation/request";

/// The fields that say what a request would allow, and their labels.
const DETAILS: [(&str, &str); 7] = [
    ("In", "cwd"),
    ("Server", "serverName"),
    ("Address", "url"),
    ("Permissions", "permissions"),
    ("Permissions", "additionalPermissions"),
    ("Network", "networkApprovalContext"),
    ("Writing under", "grantRoot"),
];

/// Whether a request asks to run one of `verbs` outside the sandbox, and for nothing else.
pub fn is_unprompted(method: &str, params: &Value, verbs: &[&str]) -> bool {
    method == COMMAND && plain_script(params).is_some_and(|script| is_one_of(&script, verbs))
}

/// The script of a request that asks to run it, and for nothing else.
fn plain_script(params: &Value) -> Option<String> {
    let is_plain = (params["kind"] == "command" || params["kind"].is_null())
        && params["additionalPermissions"].is_null()
        && params["networkApprovalContext"].is_null();
    script(params).filter(|_| is_plain)
}

/// Describes a request for a person. `None` if it cannot be answered through Stib. A request to edit
/// only names its item, which is looked up in `items`.
pub fn draft(
    method: &str,
    params: &Value,
    items: &[Value],
    folder: Option<&Path>,
) -> Option<RequestDraft> {
    let wants_a_form = (params["requestedSchema"]["properties"].as_object())
        .is_some_and(|fields| !fields.is_empty());
    let edit = items.iter().find(|item| item["id"] == params["itemId"]);
    let mut asked = match method {
        QUESTIONS => return Some(RequestDraft::listed_questions(&params["questions"])),
        COMMAND => format!(
            "Run: {}",
            script(params).unwrap_or(text(&params["command"]).into())
        ),
        EDIT => edit.map_or("Edit files that Codex does not name".into(), |edit| {
            describe_edit(edit, Stage::Asked(folder))
        }),
        PERMISSIONS => "Widen the sandbox for this turn".into(),
        MCP if !wants_a_form => {
            text(&params["message"]).to_owned() + &field("Input", &params["_meta"]["tool_params"])
        }
        _ => return None,
    };
    asked.extend(DETAILS.map(|(label, name)| field(label, &params[name])));
    let scope = match method {
        COMMAND => command_scope(params, &asked),
        EDIT if params["grantRoot"].is_null() => {
            let files = edit.into_iter().flat_map(edited_files);
            Scope::of(files.map(|path| Rule::File(path.into())))
        }
        PERMISSIONS => Scope::of([same_request(&asked)]),
        MCP => Scope::of(mcp_rule(params)),
        _ => Scope::default(),
    };
    Some(RequestDraft::approval(asked + &field("Reason", &params["reason"])).with_scope(scope))
}

/// For a single command, the start that Codex proposes to allow. Of a longer script that would allow
/// only a part, so the rule is then Codex's for a session: the same command in the same folder.
/// Codex proposes nothing when the person's own policy says to ask.
fn command_scope(params: &Value, asked: &str) -> Scope {
    let proposed = list(&params["proposedExecpolicyAmendment"]);
    let proposed: Vec<String> = proposed.map(|word| text(word).into()).collect();
    if proposed.is_empty() {
        return Scope::default();
    }
    let words = plain_script(params).and_then(|script| literal_words(&script));
    let words = words.unwrap_or_default();
    let prefix = command_prefix(&proposed).filter(|_| words.starts_with(&proposed));
    Scope {
        words,
        ..Scope::of([prefix.unwrap_or_else(|| same_request(asked))])
    }
}

/// The rule for all calls of an MCP server's tool, if Codex offers to remember the approval.
fn mcp_rule(params: &Value) -> Option<Rule> {
    let (server, about) = (text(&params["serverName"]), &params["_meta"]);
    let can_last = about["codex_approval_kind"] == "mcp_tool_call" && !about["persist"].is_null();
    let tool = about["tool_name"].as_str().filter(|_| can_last)?;
    Some(Rule::Tool(format!(
        "the tool {tool} of the server {server}"
    )))
}

/// Allows or refuses a request once. Codex would save a proposed rule in the person's own policy.
pub fn response(request: &Value, answer: Answer) -> Value {
    let params = &request["params"];
    match (text(&request["method"]), answer) {
        (QUESTIONS, Answer::Reply(replies)) => {
            let answers: Map<String, Value> = list(&params["questions"])
                .zip(replies)
                .map(|(asked, reply)| (text(&asked["id"]).into(), json!({"answers": [reply]})))
                .collect();
            json!({"answers": answers})
        }
        (QUESTIONS, _) => json!({"answers": {}}),
        (PERMISSIONS, Answer::Allow | Answer::Always) => {
            json!({"permissions": params["permissions"], "scope": "turn"})
        }
        (PERMISSIONS, _) => json!({"permissions": {}, "scope": "turn"}),
        (MCP, Answer::Allow | Answer::Always) => json!({"action": "accept", "content": {}}),
        (MCP, _) => json!({"action": "decline"}),
        (_, Answer::Allow | Answer::Always) => json!({"decision": "accept"}),
        (_, _) => json!({"decision": "decline"}),
    }
}
