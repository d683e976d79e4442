//! Rewrites format 1's monitors, card watches and Actions watches as format 2's waits.
//!
//! This uses no type from elsewhere, so it stays right when those change. A body that cannot be read
//! is left as it is, for the store to set aside.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
struct Monitor {
    id: i64,
    description: String,
    spec: Map<String, Value>,
    created_at: String,
    expires: Option<i64>,
    paused: bool,
    memory: Value,
    audience: Value,
}

#[derive(Deserialize)]
struct CardWatch {
    id: i64,
    description: String,
    created_at: String,
    expires: Option<i64>,
    expires_ms: Option<u64>,
    audience: Value,
    /// The rest has the same names in format 2.
    #[serde(flatten)]
    trigger: Map<String, Value>,
}

#[derive(Deserialize)]
struct ActionsWatch {
    id: i64,
    spec: Map<String, Value>,
    started_at: String,
    audience: Value,
    told: Vec<String>,
    #[serde(default)]
    is_failure_told: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ActionsProgress {
    summary: String,
    details: Value,
    checkpoint: Value,
    failing: Option<Failing>,
    /// Added by `2.sql`.
    changed_at: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failing {
    since: Timestamp,
    trouble: String,
    needs_person: bool,
}

pub fn rewrite_waits(database: &Connection) -> Result<()> {
    let mut select = database.prepare("SELECT id, kind FROM waits")?;
    let waits = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (id, kind) in waits.collect::<Result<Vec<(i64, String)>>>()? {
        let sql = "SELECT body FROM waits WHERE id = ?";
        let record = match kind.as_str() {
            "monitor" => body(database, sql, id)?.flatten().map(monitor),
            "card" => body(database, sql, id)?.flatten().map(card_watch),
            "actions" => (body(database, sql, id)?.flatten())
                .map(|watch| actions_watch(database, id, watch))
                .transpose()?,
            _ => None,
        };
        if let Some(record) = record {
            let mut update = database.prepare_cached("UPDATE waits SET body = ? WHERE id = ?")?;
            update.execute((record.to_string(), id))?;
        }
    }
    Ok(())
}

/// `None` if there is no such row, and `Some(None)` if its body cannot be read.
fn body<T: DeserializeOwned>(
    database: &Connection,
    sql: &str,
    id: i64,
) -> Result<Option<Option<T>>> {
    let read = |row: &rusqlite::Row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok());
    database
        .prepare_cached(sql)?
        .query_row([id], read)
        .optional()
}

fn expiry(at: Option<i64>, after_ms: Option<u64>) -> Option<Value> {
    Some(json!({"at": at?, "after_ms": after_ms.unwrap_or(0)}))
}

fn monitor(old: Monitor) -> Value {
    let spec = Value::Object(old.spec);
    json!({
        "id": old.id,
        "description": old.description,
        "armed_at": old.created_at,
        "expiry": expiry(old.expires, spec["expiresMs"].as_u64()),
        "audience": old.audience,
        "paused": old.paused,
        "trigger": {"command": {
            "options": {
                "command": spec["command"],
                "interval_ms": spec["intervalMs"],
                "allow_unsandboxed": spec["allowUnsandboxed"],
                "ok_exit": spec["okExit"],
                "on_change": spec["onChange"],
                "pattern": spec["match"],
                "once": spec["once"],
            },
            "directory": spec["directory"],
            "environment": spec["environment"],
            "memory": old.memory,
        }},
    })
}

fn card_watch(old: CardWatch) -> Value {
    json!({
        "id": old.id,
        "description": old.description,
        "armed_at": old.created_at,
        "expiry": expiry(old.expires, old.expires_ms),
        "audience": old.audience,
        "paused": false,
        "trigger": {"card": old.trigger},
    })
}

/// Also rewrites the watch's progress, whose checkpoint takes in the notices that it has had.
fn actions_watch(database: &Connection, id: i64, old: ActionsWatch) -> Result<Value> {
    let sql = "SELECT body FROM source_progress WHERE wait = ?";
    let progress = body(database, sql, id)?.unwrap_or(Some(ActionsProgress::default()));
    if let Some(progress) = &progress {
        let record = json!({
            "seq": 0,
            "summary": progress.summary,
            "details": progress.details,
            "checkpoint": {"verdict": progress.checkpoint, "told": old.told},
            "changed_at": progress.changed_at.and_then(|at| Timestamp::from_millisecond(at).ok()),
        });
        database.execute(
            "REPLACE INTO source_progress VALUES (?, ?)",
            (id, record.to_string()),
        )?;
    }
    let failing = progress.and_then(|progress| progress.failing).map(|failing| {
        json!({
            "trouble": {"since": failing.since, "text": failing.trouble, "needs_person": failing.needs_person},
            "started": failing.since.as_millisecond(),
            "is_reported": old.is_failure_told,
        })
    });
    let spec = Value::Object(old.spec);
    Ok(json!({
        "id": old.id,
        "description": spec["description"],
        "armed_at": old.started_at,
        "audience": old.audience,
        "paused": false,
        "failing": failing,
        "trigger": {"source": {
            "kind": "actions",
            "plan": {
                "family": "actions",
                "key": spec["targetKey"],
                "group": spec["targetKey"],
                "condition": spec["description"],
                "spec": {
                    "targetKey": spec["targetKey"],
                    "description": spec["description"],
                    "target": spec["target"],
                    "input": spec["input"],
                },
            },
            "directory": spec["directory"],
            "environment": spec["environment"],
        }},
    }))
}
