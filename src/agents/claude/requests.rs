//! Claude Code's approvals, questions and plans. All three arrive as requests to use a tool.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::rules;
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::agents::tool_calls::edit::Stage;
use crate::agents::tool_calls::{describe, field};
use crate::model::agent::{Answer, Rule};
use crate::model::text::clean_line;

const QUESTION_TOOL: &str = "AskUserQuestion";
const PLAN_TOOL: &str = "ExitPlanMode";

/// Describes a request as a hook gives it, with no rule.
pub fn draft(tool: &str, input: &Value) -> RequestDraft {
    match tool {
        QUESTION_TOOL => RequestDraft::listed_questions(&input["questions"]),
        PLAN_TOOL => RequestDraft::plan(text(&input["plan"])),
        _ => RequestDraft::approval(describe(tool, input, Stage::Asked(None))),
    }
}

/// Describes a headless Claude's request, for a card that works in `directory`.
pub fn headless_draft(request: &Value, directory: &Path) -> RequestDraft {
    let (tool, input) = (text(&request["tool_name"]), &request["input"]);
    if [QUESTION_TOOL, PLAN_TOOL].contains(&tool) {
        return draft(tool, input);
    }
    let call = describe(tool, input, Stage::Asked(Some(directory)));
    // The reason of the type "other" only says that approval is needed.
    let reason = request["decision_reason"].as_str().map(clean_line);
    let reason = reason.filter(|_| request["decision_reason_type"] != "other");
    let scope = rules::scope(request, &call, directory);
    RequestDraft::approval(call + &field("Reason", &reason.into())).with_scope(scope)
}

/// The response for a card that works in `directory`, and has the rules `allowed`.
pub fn response(request: &Value, answer: Answer, directory: &Path, allowed: &[Rule]) -> Value {
    let updates = match answer {
        Answer::Always => rules::suggestions(request, directory),
        _ if request["tool_name"] == PLAN_TOOL => rules::after_plan(allowed),
        _ => Vec::new(),
    };
    let mut input = request["input"].clone();
    match answer {
        Answer::Deny(reason) => {
            let message = reason.unwrap_or_else(|| "The person denied this.".into());
            return json!({"behavior": "deny", "message": message});
        }
        Answer::Reply(replies) => {
            let asked = list(&input["questions"]).map(|asked| text(&asked["question"]).into());
            let answers: Map<String, Value> =
                asked.zip(replies.into_iter().map(Value::from)).collect();
            if let Some(fields) = input.as_object_mut() {
                fields.insert("answers".into(), answers.into());
            }
        }
        Answer::Allow | Answer::Always => {}
    }
    let mut response = json!({"behavior": "allow", "updatedInput": input});
    if !updates.is_empty() {
        response["updatedPermissions"] = updates.into();
    }
    response
}
