//! Counting an agent's usage. Agents give it for one call of the model, as a running total for the
//! conversation, or both. The total that has been counted is carried over from process to process,
//! so that whichever figure comes, only what is new in it counts.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use memchr::memmem;
use serde_json::Value;

use super::session::Session;
use crate::model::agent::{Dollars, Usage};

impl Session {
    /// Counts usage that no total has had yet.
    pub fn count(&mut self, used: Usage) {
        self.snapshot.usage = self.snapshot.usage.plus(used);
        let counted = &mut self.carried_over().counted_total;
        *counted = counted.plus(used);
    }

    /// Counts what is new in a running total, which may lag behind what has been counted.
    pub fn count_up_to(&mut self, total: Usage) {
        let counted = self.carried_over().counted_total;
        self.count(total.minus(counted));
    }

    /// Counts what is new in the total from which the agent goes on, even if that has fallen.
    pub fn restart_total_at(&mut self, total: Usage) {
        self.count_up_to(total);
        self.carried_over().counted_total = total;
    }
}

/// Reads token counts in which `input` has neither the reads nor the writes of the cache.
pub fn tokens(usage: &Value, [input, output, cache_read, cache_write]: [&str; 4]) -> Usage {
    let written = usage[cache_write].as_u64().unwrap_or(0);
    Usage {
        input_tokens: (usage[input].as_u64()).map(|input| input.saturating_add(written)),
        output_tokens: usage[output].as_u64(),
        cached_tokens: usage[cache_read].as_u64(),
        cost_usd: None,
    }
}

/// Reads a cost. Agents give zero for a model whose prices they do not know, so zero is no figure.
pub fn cost(dollars: &Value) -> Usage {
    let dollars = dollars.as_f64().filter(|dollars| *dollars > 0.0);
    Usage {
        cost_usd: dollars.and_then(|dollars| Dollars::try_from(dollars).ok()),
        ..Usage::default()
    }
}

/// A longer line, which holds an image or a file and no usage, is read in pieces that are no JSON.
const SAVED_LINE_BYTES: u64 = 4 * 1024 * 1024;

/// The entries of an agent's file of JSON lines that mention `word`. Parsing only those keeps a long
/// conversation quick to read.
pub fn saved_entries(
    file: &Path,
    word: &'static str,
) -> Option<impl Iterator<Item = Value> + use<>> {
    let opened = file.is_file().then(|| File::open(file))?.ok()?;
    let mut reader = BufReader::new(opened);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = (&mut reader)
            .take(SAVED_LINE_BYTES)
            .read_until(b'\n', &mut line);
        read.is_ok_and(|length| length > 0).then_some(line)
    });
    let mentions = lines.filter(move |line| memmem::find(line, word.as_bytes()).is_some());
    Some(mentions.filter_map(|line| serde_json::from_slice(&line).ok()))
}
