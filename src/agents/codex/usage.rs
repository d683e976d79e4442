//! Codex's figures of usage: a running total of tokens for each thread, and no cost. A resume
//! repeats the total, and a full context sets it to zero.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::home;
use crate::agents::protocol::json::text;
use crate::agents::protocol::session::Session;
use crate::agents::protocol::usage::saved_entries;
use crate::model::agent::Usage;
use crate::sys::paths::Lookup;

const IN_NOTICES: [&str; 3] = ["inputTokens", "outputTokens", "cachedInputTokens"];
const IN_FILES: [&str; 3] = ["input_tokens", "output_tokens", "cached_input_tokens"];
const SAVED_TOTAL: &str = "token_count";
/// A thread's file is in a folder for its year, its month and its day.
const FOLDER_LEVELS: usize = 3;

/// The latest total of each sub-agent's thread that has had a turn or a total in this process.
#[derive(Default)]
pub struct Subagents(HashMap<String, Option<Usage>>);

impl Subagents {
    pub fn turn_started(&mut self, params: &Value) {
        self.0.entry(text(&params["threadId"]).into()).or_default();
    }

    /// Adds to the card's usage alone, since the total of the card's thread has no sub-agent in it.
    pub fn count(&mut self, params: &Value, session: &mut Session) {
        let thread = text(&params["threadId"]).into();
        let used = match self.0.insert(thread, Some(total(params))) {
            Some(Some(earlier)) => total(params).minus(earlier),
            // The first total may go on from that of an earlier process, or of a forked thread.
            Some(None) => tokens(&params["tokenUsage"]["last"], IN_NOTICES),
            // A total before any turn is a repeat.
            None => return,
        };
        session.snapshot.usage = session.snapshot.usage.plus(used);
    }
}

/// The total in a notice of `thread/tokenUsage/updated`.
pub fn total(params: &Value) -> Usage {
    tokens(&params["tokenUsage"]["total"], IN_NOTICES)
}

pub fn saved(thread: &str, lookup: Lookup) -> Option<Usage> {
    let ending = format!("{thread}.jsonl");
    let file = find_file(&home(lookup).join("sessions"), FOLDER_LEVELS, &ending)?;
    let is_total = |entry: &Value| {
        entry["payload"]["type"] == SAVED_TOTAL && entry["payload"]["info"].is_object()
    };
    let last = saved_entries(&file, SAVED_TOTAL)?.filter(is_total).last()?;
    Some(tokens(
        &last["payload"]["info"]["total_token_usage"],
        IN_FILES,
    ))
}

fn find_file(folder: &Path, levels: usize, ending: &str) -> Option<PathBuf> {
    let mut paths = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    match levels {
        0 => paths.find(|file| file.to_string_lossy().ends_with(ending)),
        _ => paths.find_map(|folder| find_file(&folder, levels - 1, ending)),
    }
}

/// Codex's input includes what was read from the cache, and its output includes reasoning.
fn tokens(usage: &Value, names: [&str; 3]) -> Usage {
    let [input, output, cached] = names.map(|name| usage[name].as_u64());
    Usage {
        input_tokens: input.map(|input| input.saturating_sub(cached.unwrap_or(0))),
        output_tokens: output,
        cached_tokens: cached,
        cost_usd: None,
    }
}
