//! Lenient reading of JSON: a value that is missing or of another type counts as empty.

use jiff::Timestamp;
use serde_json::Value;

use crate::agents::{Action, Session};
use crate::model::agent::EntryKind;

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

pub fn unix_time(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}

/// The text of a message's content, which is a string or a list of blocks.
pub fn content_text(content: &Value) -> String {
    let blocks = list(content).map(|block| &block["text"]);
    blocks.chain([content]).map(text).collect()
}

impl Session {
    /// Parses a line as a JSON message. Any other line goes to the transcript, for a person to
    /// read.
    pub(crate) fn read(&mut self, line: &str) -> Option<Value> {
        let message = serde_json::from_str(line).ok().filter(Value::is_object);
        if message.is_none() {
            self.stream(EntryKind::Stderr, line);
        }
        message
    }

    pub(crate) fn write(&mut self, message: &Value) {
        self.act(Action::Write(format!("{message}\n")));
    }
}
