//! The dialogs of Pi's extensions. Pi itself asks for no approval.

use serde_json::{Value, json};

use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::requests::RequestDraft;
use crate::model::agent::Answer;

/// Describes a dialog for a person. `None` if it only shows something and expects no answer.
pub fn draft(dialog: &Value) -> Option<RequestDraft> {
    let title = text(&dialog["title"]);
    match text(&dialog["method"]) {
        "confirm" => Some(RequestDraft::approval(format!(
            "{title}\n{}",
            text(&dialog["message"])
        ))),
        "select" | "input" | "editor" => {
            let choices = list(&dialog["options"]).map(|option| (text(option), ""));
            Some(RequestDraft::questions([(title, choices.collect())]))
        }
        _ => None,
    }
}

pub fn response(dialog: &Value, answer: Answer) -> Value {
    let (field, value) = match answer {
        Answer::Allow | Answer::Always => ("confirmed", json!(true)),
        Answer::Deny(_) if dialog["method"] == "confirm" => ("confirmed", json!(false)),
        Answer::Deny(_) => ("cancelled", json!(true)),
        Answer::Reply(replies) => ("value", json!(replies.first())),
    };
    json!({"type": "extension_ui_response", "id": dialog["id"], field: value})
}
