//! Claude Code's approvals, questions and plans. All three arrive as requests to use a tool.

use serde_json::{Map, Value, json};

use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::model::agent::Answer;

pub fn draft(tool: &str, input: &Value) -> RequestDraft {
    match tool {
        "AskUserQuestion" => RequestDraft::listed_questions(&input["questions"]),
        "ExitPlanMode" => RequestDraft::plan(text(&input["plan"])),
        _ => RequestDraft::approval(describe_call(tool, input)),
    }
}

pub fn response(request: &Value, answer: Answer) -> Value {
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
        Answer::Allow => {}
    }
    json!({"behavior": "allow", "updatedInput": input})
}

/// Describes a tool call for a person, with everything that matters for approving it.
pub fn describe_call(tool: &str, input: &Value) -> String {
    match (tool, input["command"].as_str()) {
        ("Bash", Some(command)) if input["dangerouslyDisableSandbox"] == true => {
            format!("Bash, outside the sandbox: {command}")
        }
        ("Bash", Some(command)) => format!("Bash: {command}"),
        _ => format!("{tool}: {input}"),
    }
}
