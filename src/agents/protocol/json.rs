//! Lenient reading of JSON: a value that is missing or of another type counts as empty.

use jiff::Timestamp;
use serde_json::Value;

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
