//! Assembles a turn's messages and tool calls from the chunks in which they arrive.

use std::collections::HashMap;

use serde_json::Value;

use super::calls;
use crate::agents::errors::provider::{ending_of, ending_of_kind};
use crate::agents::protocol::json::{list, text};
use crate::agents::protocol::session::Session;
use crate::agents::tool_calls::edit::Stage;
use crate::model::agent::{Ending, EntryKind};
use crate::model::limits::ENTRY_BYTES;

#[derive(Default)]
pub struct Turn {
    /// The message that is still arriving.
    message: String,
    last_message: String,
    /// The tool calls that have not ended, by id.
    calls: HashMap<String, Value>,
    /// codex-acp sends an error as a message and ends the turn as usual. Only this status marks it.
    has_system_error: bool,
}

impl Turn {
    pub fn update(&mut self, update: &Value, session: &mut Session) {
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => {
                self.message += text(&update["content"]["text"]);
                if self.message.len() > ENTRY_BYTES / 2 {
                    self.end_message(session);
                }
            }
            "agent_thought_chunk" => session.snapshot.model_answered = true,
            "session_info_update" => {
                let status = &update["_meta"]["codex"]["threadStatus"]["type"];
                self.has_system_error |= status == "systemError";
            }
            "tool_call" | "tool_call_update" => {
                session.snapshot.model_answered = true;
                self.end_message(session);
                self.update_call(update);
                if update["status"] == "completed" || update["status"] == "failed" {
                    self.end_call(text(&update["toolCallId"]), session);
                }
            }
            _ => {}
        }
    }

    /// Merges an update, which has only the fields that changed, into its tool call.
    pub fn update_call(&mut self, update: &Value) -> &Value {
        let call = (self.calls.entry(text(&update["toolCallId"]).into())).or_default();
        let fields = update.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|(_, value)| !value.is_null()) {
            match (call[name].as_object_mut(), value.as_object()) {
                // opencode's request for permission leaves out the folder that its call has named.
                (Some(known), Some(more)) if name == "rawInput" && more.contains_key("command") => {
                    known.extend(more.clone())
                }
                _ => call[name] = value.clone(),
            }
        }
        call
    }

    /// The turn's ending and its reply.
    pub fn finish(mut self, ending: Ending, session: &mut Session) -> (Ending, String) {
        self.end_message(session);
        let ending = match ending {
            Ending::Success if self.has_system_error => ending_of(&self.last_message, None),
            ending => ending,
        };
        // Some agents also send a failure's words as a message.
        let said = self.last_message.trim();
        let is_failure = match &ending {
            Ending::Success | Ending::Interrupted => false,
            Ending::Error(reason)
            | Ending::Quota { reason, .. }
            | Ending::Outage { reason, .. }
            | Ending::ConversationLost(reason)
            | Ending::ContextFull(reason) => reason.contains(said) || said.contains(reason),
        };
        session.snapshot.model_answered |= !said.is_empty() && !is_failure;
        (ending, self.last_message)
    }

    fn end_message(&mut self, session: &mut Session) {
        if !self.message.is_empty() {
            self.last_message = std::mem::take(&mut self.message);
            session.transcribe(EntryKind::Reply, self.last_message.clone());
        }
    }

    fn end_call(&mut self, id: &str, session: &mut Session) {
        let call = self.calls.remove(id).unwrap_or_default();
        let output = list(&call["content"]).map(|part| text(&part["content"]["text"]));
        session.transcribe(EntryKind::Tool, calls::describe(&call, Stage::Started));
        session.transcribe(EntryKind::ToolResult, output.collect());
    }
}

pub fn ending(stop_reason: &str) -> Ending {
    match stop_reason {
        "end_turn" => Ending::Success,
        other => Ending::Error(format!("the agent ended the turn as \"{other}\"")),
    }
}

/// The text of a JSON-RPC error, with its details. The message alone may only name the code.
pub fn reason(error: &Value) -> String {
    let (message, data) = (text(&error["message"]), &error["data"]);
    let message = message.strip_prefix("Internal error: ").unwrap_or(message);
    let details = [data, &data["details"], &data["message"], &data["error"]];
    match details.into_iter().find_map(Value::as_str) {
        Some(details) if message == "Internal error" => details.into(),
        Some(details) if !message.contains(details) => format!("{message}: {details}"),
        _ => message.into(),
    }
}

pub fn failure(error: &Value) -> Ending {
    let (reason, data) = (reason(error), &error["data"]);
    let kinds = ["errorKind", "errorName", "codexErrorInfo"].map(|field| &data[field]);
    let kind = kinds.into_iter().find_map(Value::as_str);
    // Gemini CLI gives the HTTP status as the code, and 500 for whatever has none.
    let is_status = |code: &u64| (400..600).contains(code) && *code != 500;
    match (kind, reason.as_str()) {
        // These are JSON-RPC's words for any fault of the agent's, and not a provider's.
        (None, "Internal error") => Ending::Error(reason),
        (kind, _) => {
            let status = error["code"].as_u64().filter(is_status);
            ending_of_kind(kind.unwrap_or_default(), &reason, status)
        }
    }
}
