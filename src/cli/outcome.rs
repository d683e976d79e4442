//! The result of a verb: what to print, or why the verb failed.

use serde::Serialize;
use serde_json::{Value, json};

use crate::client::failure::Failure;

pub type Outcome = Result<Printed, Failure>;

/// A verb's result, as JSON data and as text, with its exit code.
pub struct Printed {
    pub data: Value,
    pub text: String,
    pub exit: u8,
    /// The verb has printed all of its output itself.
    pub is_printed: bool,
}

impl Printed {
    pub fn new(data: impl Serialize, text: String) -> Self {
        Self {
            data: json!(data),
            text,
            exit: 0,
            is_printed: false,
        }
    }

    /// Adds a key to the JSON data.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data[key] = json!(value);
        self
    }

    /// Makes `exit` the exit code if the verb `has_failed`.
    pub fn exit_if(self, has_failed: bool, exit: u8) -> Self {
        let exit = if has_failed { exit } else { 0 };
        Self { exit, ..self }
    }

    /// The result of a verb that has printed its last line, also with `--json`.
    pub fn already() -> Self {
        Self {
            is_printed: true,
            ..Self::nothing()
        }
    }

    /// The result of a verb that has nothing more to print.
    pub fn nothing() -> Self {
        Self::new((), String::new())
    }
}
