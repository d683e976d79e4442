//! Reads a turn's replies, tool calls and ending from Codex's messages.

use jiff::Timestamp;
use serde_json::Value;

use super::calls::{describe_edit, script};
use crate::agents::errors::provider::ending_of_kind;
use crate::agents::protocol::json::{content_text, text, unix_time};
use crate::agents::protocol::session::Session;
use crate::agents::tool_calls::edit::Stage;
use crate::agents::tool_calls::fields;
use crate::model::agent::{Ending, EntryKind};

/// How a turn ended. If the quota is spent, `resets_at` is called with the error's message.
pub fn turn_ending(turn: &Value, resets_at: impl FnOnce(&str) -> Option<Timestamp>) -> Ending {
    let reason = match (text(&turn["status"]), turn["error"]["message"].as_str()) {
        ("completed", _) => return Ending::Success,
        (_, Some(message)) => message,
        (status, None) => return Ending::Error(format!("Codex ended the turn as \"{status}\"")),
    };
    // The kind of error is a string, or an object with the kind as its only key.
    let info = &turn["error"]["codexErrorInfo"];
    let (kind, status) = match info.as_object().and_then(|kind| kind.iter().next()) {
        Some((kind, more)) => (kind.as_str(), more["httpStatusCode"].as_u64()),
        None => (text(info), None),
    };
    let mut ending = ending_of_kind(kind, reason, status);
    if let Ending::Quota { resets_at: at, .. } = &mut ending {
        *at = resets_at(reason).or(*at);
    }
    ending
}

pub fn is_from_model(item: &Value) -> bool {
    let kinds = [
        "agentMessage",
        "plan",
        "reasoning",
        "commandExecution",
        "fileChange",
        "mcpToolCall",
        "webSearch",
    ];
    kinds.contains(&text(&item["type"]))
}

/// When the last of the account's spent rate-limit windows resets.
pub fn quota_reset(limits: &Value) -> Option<Timestamp> {
    [&limits["primary"], &limits["secondary"]]
        .into_iter()
        .filter(|window| window["usedPercent"].as_f64() >= Some(100.0))
        .filter_map(|window| unix_time(&window["resetsAt"]))
        .max()
}

pub fn transcribe_start(item: &Value, session: &mut Session) {
    let call = match text(&item["type"]) {
        "commandExecution" => script(item).unwrap_or(text(&item["command"]).into()),
        "mcpToolCall" => text(&item["tool"]).to_owned() + &fields(&item["arguments"], |_, _| true),
        _ => return,
    };
    session.transcribe(EntryKind::Tool, call);
}

pub fn transcribe_end(item: &Value, session: &mut Session) {
    let (kind, words) = match text(&item["type"]) {
        "agentMessage" | "plan" => (EntryKind::Reply, text(&item["text"]).into()),
        "commandExecution" => (
            EntryKind::ToolResult,
            text(&item["aggregatedOutput"]).into(),
        ),
        "mcpToolCall" => (
            EntryKind::ToolResult,
            content_text(&item["result"]["content"]),
        ),
        "fileChange" => (EntryKind::Tool, describe_edit(item, Stage::Started)),
        _ => return,
    };
    session.transcribe(kind, words);
}
