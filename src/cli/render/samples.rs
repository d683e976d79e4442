//! Made-up cards at a fixed time, for the tests of everything that shows cards.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::replies::CardView;

pub const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn at(seconds: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds)
}

pub fn merged(mut base: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().unwrap() {
        base[key] = value.clone();
    }
    base
}

/// A card whose turn has succeeded, with `changes` made to it.
pub fn card_json(id: u64, changes: Value) -> Value {
    let card = json!({
        "id": id, "ref": format!("SHOP-{id}"), "title": format!("Task {id}"), "project": "SHOP", "column": "Doing",
        "owner": "alice", "agent": "claude", "directory": "/srv/shop", "createdAt": at(-3 * 3600),
        "state": "success", "settled": true, "done": false, "lastReply": "", "live": false,
        "background": {"tasks": 0, "subagents": 0, "resumeExpected": false},
        "waits": 0, "queuedEvents": 0, "queuedMessages": 0, "projectAgent": false, "sharedWith": [],
        "allowMonitors": false, "canDelegate": false, "terminal": false, "attachedWorktrees": [],
    });
    merged(card, changes)
}

pub fn card(id: u64, changes: Value) -> CardView {
    serde_json::from_value(card_json(id, changes)).unwrap()
}

pub fn approval(id: &str, text: &str) -> Value {
    json!({"id": id, "kind": "approval", "text": text})
}

pub fn waiting_for(kind: &str) -> Value {
    json!([{"kind": kind, "description": "the wait's description"}])
}

pub fn worktree() -> Value {
    json!({"path": "/srv/worktrees/task", "branch": "stib/task"})
}
