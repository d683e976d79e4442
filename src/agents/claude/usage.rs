//! Claude Code's figures of usage. Its totals are the conversation's, with sub-agents and
//! compaction. It saves them when it exits, unless it is killed, and a resume goes on from those.

use std::fs;

use serde_json::Value;

use super::launch::settings_folder;
use crate::agents::protocol::usage::{cost, saved_entries, tokens};
use crate::model::agent::Usage;
use crate::sys::paths::Lookup;

const SAVED_TOTAL: &str = "cost-state";

/// The running total in a `result`.
pub fn total(result: &Value) -> Usage {
    of_models(&result["modelUsage"]).plus(cost(&result["total_cost_usd"]))
}

/// The tokens of a message as the model began it, and so with hardly any output.
pub fn of_message(message: &Value) -> Usage {
    let names = [
        "input_tokens",
        "output_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
    ];
    tokens(&message["usage"], names)
}

pub fn saved(conversation: &str, lookup: Lookup) -> Option<Usage> {
    let projects = fs::read_dir(settings_folder(lookup).join("projects")).ok()?;
    let name = format!("{conversation}.jsonl");
    let files = projects.flatten().map(|project| project.path().join(&name));
    let (_, file) = files
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file)))
        .max()?;
    let totals = saved_entries(&file, SAVED_TOTAL)?.filter(|entry| entry["type"] == SAVED_TOTAL);
    let last = totals.last().unwrap_or_default();
    Some(of_models(&last["modelUsage"]).plus(cost(&last["totalCostUSD"])))
}

fn of_models(models: &Value) -> Usage {
    let names = [
        "inputTokens",
        "outputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ];
    let each = models.as_object().into_iter().flatten();
    each.map(|(_, usage)| tokens(usage, names))
        .fold(Usage::default(), Usage::plus)
}
