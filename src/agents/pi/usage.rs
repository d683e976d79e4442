//! Pi's figures of usage. It gives them for each call of the model, and saves them in the session.

use std::path::Path;

use serde_json::Value;

use crate::agents::protocol::usage::{cost, saved_entries, tokens};
use crate::model::agent::Usage;

/// The usage in an event or an entry of the session: a message's, a compaction's, or its own.
pub fn of(record: &Value) -> Usage {
    let holders = [&record["message"], &record["result"], record];
    let usage = holders.into_iter().find_map(|holder| holder.get("usage"));
    usage.map_or_else(Usage::default, |usage| {
        let names = ["input", "output", "cacheRead", "cacheWrite"];
        tokens(usage, names).plus(cost(&usage["cost"]["total"]))
    })
}

pub fn saved(session_file: &str) -> Option<Usage> {
    let entries = saved_entries(Path::new(session_file), "\"usage\"")?;
    Some(entries.fold(Usage::default(), |sum, entry| sum.plus(of(&entry))))
}
