//! Codex's approvals and questions.

use serde_json::{Map, Value, json};

use super::outcome::describe_edit;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::verbs::is_one_of;
use crate::model::agent::Answer;

const COMMAND: &str = "item/commandExecution/requestApproval";
const EDIT: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const QUESTIONS: &str = "item/tool/requestUserInput";
const MCP: &str = "mcpServer/elicitation/request";

/// The model may choose the shell, so only folders that the model cannot write to are trusted.
const SHELL_FOLDERS: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

/// Whether a request asks to run one of `verbs` outside the sandbox, and for nothing else.
pub fn is_unprompted(method: &str, params: &Value, verbs: &[&str]) -> bool {
    let words = shlex::split(text(&params["command"])).unwrap_or_default();
    let [shell, flag, script] = &words[..] else {
        return false;
    };
    let (folder, shell) = shell.rsplit_once('/').unwrap_or_default();
    method == COMMAND
        && (params["kind"] == "command" || params["kind"].is_null())
        && params["additionalPermissions"].is_null()
        && params["networkApprovalContext"].is_null()
        && SHELL_FOLDERS.contains(&folder)
        && SHELLS.contains(&shell)
        && ["-c", "-lc"].contains(&flag.as_str())
        && is_one_of(script, verbs)
}

/// Describes a request for a person. `None` if it cannot be answered through Stib.
pub fn draft(method: &str, params: &Value, edit: &Value) -> Option<RequestDraft> {
    let wants_a_form = (params["requestedSchema"]["properties"].as_object())
        .is_some_and(|fields| !fields.is_empty());
    let mut lines = vec![match method {
        QUESTIONS => return Some(RequestDraft::listed_questions(&params["questions"])),
        COMMAND => format!("Run: {}", text(&params["command"])),
        EDIT if edit["id"] == params["itemId"] => describe_edit(edit),
        EDIT => "Edit files".into(),
        PERMISSIONS => "Widen the sandbox for this turn".into(),
        MCP if !wants_a_form => text(&params["message"]).into(),
        _ => return None,
    }];
    for (label, field) in [
        ("In", "cwd"),
        ("Server", "serverName"),
        ("Address", "url"),
        ("Permissions", "permissions"),
        ("Permissions", "additionalPermissions"),
        ("Network", "networkApprovalContext"),
        ("Writing under", "grantRoot"),
        ("Reason", "reason"),
    ] {
        match &params[field] {
            Value::Null => {}
            Value::String(words) => lines.push(format!("{label}: {words}")),
            other => lines.push(format!("{label}: {other}")),
        }
    }
    Some(RequestDraft::approval(lines.join("\n")))
}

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
        (PERMISSIONS, Answer::Allow) => {
            json!({"permissions": params["permissions"], "scope": "turn"})
        }
        (PERMISSIONS, _) => json!({"permissions": {}, "scope": "turn"}),
        (MCP, Answer::Allow) => json!({"action": "accept", "content": {}}),
        (MCP, _) => json!({"action": "decline"}),
        (_, Answer::Allow) => json!({"decision": "accept"}),
        (_, _) => json!({"decision": "decline"}),
    }
}
