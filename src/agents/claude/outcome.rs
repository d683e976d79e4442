//! Reads a turn's replies, tool calls and ending from Claude Code's messages.

use serde_json::Value;

use crate::agents::errors::provider::ending_of_kind;
use crate::agents::protocol::json::{content_text, list, text, unix_time};
use crate::agents::protocol::session::Session;
use crate::agents::tool_calls::{self, edit::Stage};
use crate::model::agent::{Ending, EntryKind};

/// The ending and the reply of a `result` message. Its `subtype` is ignored, since a failure can
/// have "success" there. `error_kind` comes from the turn's last message.
pub fn parse_result(result: &Value, rate_limit: &Value, error_kind: &str) -> (Ending, String) {
    if result["is_error"] != true {
        return (Ending::Success, text(&result["result"]).into());
    }
    let said = [
        &result["result"],
        &result["errors"][0],
        &result["terminal_reason"],
    ];
    let reason = said.into_iter().map(text).find(|words| !words.is_empty());
    let reason = reason.unwrap_or("the turn failed").to_owned();
    // A brief 429 is "rejected" as well, but names no limit and no time.
    let is_spent = rate_limit["status"] == "rejected"
        && (rate_limit["resetsAt"].is_number() || rate_limit["rateLimitType"].is_string());
    let status = result["api_error_status"].as_u64();
    let ending = match text(&result["terminal_reason"]) {
        "prompt_too_long" | "blocking_limit" | "rapid_refill_breaker" => {
            Ending::ContextFull(reason)
        }
        _ if is_spent && status == Some(429) => Ending::Quota {
            reason,
            resets_at: unix_time(&rate_limit["resetsAt"]),
        },
        "api_error" | "model_error" | "turn_setup_failed" | "" => {
            let kind = result["startup_failure_reason"].as_str();
            ending_of_kind(kind.unwrap_or(error_kind), &reason, status)
        }
        _ => Ending::Error(reason),
    };
    (ending, String::new())
}

/// Whether the model wrote a message. Claude Code gives its own errors and a slash command's output
/// the form of a reply too.
pub fn is_from_model(message: &Value) -> bool {
    message["error"].is_null() && message["message"]["model"] != "<synthetic>"
}

pub fn transcribe(message: &Value, session: &mut Session) {
    for block in list(&message["message"]["content"]) {
        let (kind, words) = match text(&block["type"]) {
            "text" if message["type"] == "assistant" => {
                (EntryKind::Reply, text(&block["text"]).into())
            }
            "tool_use" => (
                EntryKind::Tool,
                tool_calls::describe(text(&block["name"]), &block["input"], Stage::Started),
            ),
            "tool_result" => (EntryKind::ToolResult, content_text(&block["content"])),
            _ => continue,
        };
        session.transcribe(kind, words);
    }
}
