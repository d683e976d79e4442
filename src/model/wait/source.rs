//! The trigger of a wait that needs its person's identity, such as a file's or GitHub's. A worker
//! called a watcher does the looking and sends [`Update`]s. The daemon stores the wait's spec and
//! checkpoint as JSON that it never reads.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::family::Family;
use super::health::Trouble;
use crate::model::delivery::event::EventKind;
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::limits::{LABEL_CHARS, LINE_BYTES};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, clean_line, cut, shorten};

/// The most that a wait's options may take, as JSON.
pub const OPTIONS_BYTES: usize = 16 * 1024;
/// The most that each of a checkpoint and a status's details may take.
pub const PROGRESS_BYTES: usize = 256 * 1024;
/// The most that the record of a finished wait may take.
pub const RECORD_BYTES: usize = 1024 * 1024;
/// One event must fit in a follow-up.
pub const EVENT_BYTES: usize = LINE_BYTES - 1024;
/// A watcher sends further events in its next update.
pub const UPDATE_EVENTS: usize = 64;

/// What a source makes of a wait's options.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub family: Family,
    /// Equal for waits of one kind that wait for the same thing.
    pub key: String,
    /// One person's waits of one kind share a watcher if this is equal.
    pub group: String,
    /// What ends the wait, in a few words, such as `when /srv/out exists`.
    pub condition: String,
    /// All that the watcher needs to know of the options.
    pub spec: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceWait {
    pub kind: String,
    pub plan: Plan,
    pub directory: PathBuf,
    pub environment: Environment,
}

/// The one message from a watcher to the daemon. All of it is stored in one transaction, so a
/// checkpoint never runs ahead of its events. The watcher sends it until it is acknowledged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub wait: WaitId,
    /// Higher than that of the wait's update before, so that a repeat is known as one.
    pub seq: u64,
    pub events: Vec<(EventKind, String)>,
    /// All that a new watcher needs to go on from here.
    pub checkpoint: Value,
    pub status: SourceStatus,
    pub finished: Option<Finished>,
}

/// What a watcher last saw.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceStatus {
    /// One line for people.
    pub summary: String,
    /// For programs and views that know the kind. Null keeps the last ones.
    pub details: Value,
    pub trouble: Option<Trouble>,
}

/// Why a watcher has no more to say of a wait. The update's last event says so in words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finished {
    /// What the wait was for has happened. The value is its record for programs, or null.
    Happened(Value),
    /// It can never happen.
    Impossible,
}

/// What is stored of a wait's last update. It is kept apart from the wait, being large and seldom read.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SourceProgress {
    pub seq: u64,
    pub summary: String,
    pub details: Value,
    pub checkpoint: Value,
    pub changed_at: Option<Timestamp>,
}

impl Update {
    /// A watcher belongs to its user, so the daemon cleans and bounds what it sends.
    pub fn sanitized(mut self) -> Self {
        self.events.truncate(UPDATE_EVENTS);
        for (kind, text) in &mut self.events {
            let cleaned = match kind {
                EventKind::Output => clean_line(text),
                EventKind::Notice => clean(text),
            };
            *text = cut(cleaned, EVENT_BYTES);
        }
        self.status.summary = shorten(&self.status.summary, LABEL_CHARS);
        drop_if_larger(&mut self.status.details, PROGRESS_BYTES);
        drop_if_larger(&mut self.checkpoint, PROGRESS_BYTES);
        if let Some(Finished::Happened(record)) = &mut self.finished {
            drop_if_larger(record, RECORD_BYTES);
        }
        self
    }

    pub fn text(&self) -> String {
        let texts: Vec<&str> = self.events.iter().map(|(_, text)| text.as_str()).collect();
        texts.join("\n")
    }
}

fn drop_if_larger(value: &mut Value, bytes: usize) {
    if value.to_string().len() > bytes {
        *value = Value::Null;
    }
}

/// Reads the options of a wait of this `kind`.
pub fn read_options<T: DeserializeOwned>(kind: &str, options: &Value) -> Result<T, Refusal> {
    T::deserialize(options).map_err(|error| {
        let why = shorten(&error.to_string(), 300);
        Refusal::WaitInvalid(format!(
            "the options do not suit a {kind} wait: {why}. See docs/api.md"
        ))
    })
}
