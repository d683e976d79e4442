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
}

impl Printed {
    pub fn new(data: impl Serialize, text: String) -> Self {
        Self {
            data: json!(data),
            text,
            exit: 0,
        }
    }

    /// The result of a verb that has nothing more to print.
    pub fn nothing() -> Self {
        Self::new((), String::new())
    }
}
