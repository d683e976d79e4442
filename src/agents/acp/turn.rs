//! Puts a turn's messages and tool calls together from the pieces in which they come.

use std::collections::HashMap;

use serde_json::Value;

use crate::agents::Session;
use crate::agents::wire::{list, text};
use crate::model::agent::{Ending, EntryKind};
use crate::model::limits::ENTRY_BYTES;

#[derive(Default)]
pub struct Turn {
    /// The message that is still coming.
    message: String,
    last_message: String,
    /// The tool calls that have not ended, by id.
    calls: HashMap<String, Value>,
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
            "tool_call" | "tool_call_update" => {
                self.end_message(session);
                self.update_call(update);
                if update["status"] == "completed" || update["status"] == "failed" {
                    self.end_call(text(&update["toolCallId"]), session);
                }
            }
            _ => {}
        }
    }

    /// An update has only the fields that changed.
    pub fn update_call(&mut self, update: &Value) -> &Value {
        let call = (self.calls.entry(text(&update["toolCallId"]).into())).or_default();
        let fields = update.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|(_, value)| !value.is_null()) {
            call[name] = value.clone();
        }
        call
    }

    /// The turn's reply.
    pub fn finish(mut self, session: &mut Session) -> String {
        self.end_message(session);
        self.last_message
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
        session.transcribe(EntryKind::Tool, text(&call["title"]).into());
        session.transcribe(EntryKind::ToolResult, output.collect());
    }
}

pub fn ending(stop_reason: &str) -> Ending {
    match stop_reason {
        "end_turn" => Ending::Success,
        other => Ending::Error(format!("the agent ended the turn as \"{other}\"")),
    }
}
