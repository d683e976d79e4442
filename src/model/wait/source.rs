//! The trigger of a wait that must be checked as its person, such as a wait on a file or on GitHub.
//! A watcher does the checking and sends [`Update`]s. The daemon stores the wait's spec and
//! checkpoint as opaque JSON.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::family::Family;
use super::health::Trouble;
use crate::model::delivery::event::EventKind;
use crate::model::environment::Environment;
use crate::model::ids::{ProcessId, WaitId, WorkerId};
use crate::model::limits::{LABEL_CHARS, LINE_BYTES, NOTIFICATION_BYTES};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, clean_line, cut, shorten};

/// The maximum size of a wait's options, as JSON.
const OPTIONS_BYTES: usize = 16 * 1024;
/// The parser reads 128 levels, and a stored record or a reply adds some around a source's own JSON.
const JSON_DEPTH: usize = 100;
/// The maximum size of a checkpoint, and of a status's details.
pub const PROGRESS_BYTES: usize = 256 * 1024;
/// The maximum size of a finished wait's record.
pub const RECORD_BYTES: usize = 1024 * 1024;
/// One event must fit in a follow-up.
pub const EVENT_BYTES: usize = LINE_BYTES - 1024;
const LOG_PATH_BYTES: usize = 1024;
/// The most events in one update. A watcher sends the rest in its next update.
pub const UPDATE_EVENTS: usize = 64;
pub const UPDATE_NOTICES: usize = 4;

/// A wait's options, after its source has checked them.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub family: Family,
    /// Equal for waits of one kind that wait for the same thing.
    pub key: String,
    /// One person's waits of one kind share a watcher if this is equal. Jobs share nothing, and it is
    /// equal for those that replace each other.
    pub group: String,
    /// The condition, in a few words, such as `when /srv/out exists`.
    pub condition: String,
    /// The description of a wait that is given none, if `condition` will not do.
    pub description: Option<String>,
    /// What these options do that only a person may, worded to follow "only a person can".
    pub person_only: Option<&'static str>,
    /// The options in the form that the watcher needs.
    pub spec: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SourceWait {
    pub kind: String,
    pub plan: Plan,
    pub directory: PathBuf,
    pub environment: Environment,
    /// The checkpoint that a new wait came with, or null. It is stored as the wait's progress.
    pub first_checkpoint: Value,
    /// For a job: the one worker that may run its command. It is stored before that worker gets its
    /// order, so no other ever does.
    pub job_worker: Option<JobWorker>,
    /// The wait is a job that is ready, and no longer keeps its card from being done.
    pub is_server: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JobWorker {
    pub worker: WorkerId,
    pub boot: String,
    pub process: ProcessId,
}

/// Where a job's output is kept. A job's worker sends this as the details of its status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobLog {
    pub log: String,
    /// The log keeps this much of the output's start, and as much of its end.
    pub kept_bytes: u32,
}

impl JobLog {
    pub const FOLDER: &str = "jobs";

    /// The time is in a log's name, since a person's daemons number their waits alike.
    pub fn file_name(id: WaitId, armed_at: Timestamp) -> String {
        format!("{id}-{}.log", armed_at.as_millisecond())
    }

    /// Whether the path is one that a log of this job could have. Its worker may be another user's,
    /// and must not choose what `job logs` prints or fill the database.
    pub fn is_of(&self, id: WaitId) -> bool {
        let name = self.log.rsplit_once(&format!("/{}/{id}-", Self::FOLDER));
        let time = name.and_then(|(_, rest)| rest.strip_suffix(".log"));
        self.log.starts_with('/')
            && self.log.len() <= LOG_PATH_BYTES
            && time.is_some_and(|time| time.parse::<u64>().is_ok())
    }
}

/// The one message from a watcher to the daemon. All of it is stored in one transaction, so a
/// checkpoint never runs ahead of its events. The watcher sends it until it is acknowledged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub wait: WaitId,
    /// Increases with each update of the wait, so that the daemon can recognize a repeat.
    pub seq: u64,
    pub events: Vec<(EventKind, String)>,
    /// For the card's owner. They wake no agent.
    #[serde(default)]
    pub notices: Vec<String>,
    /// The state that a new watcher needs to continue from here. Null keeps the previous one.
    pub checkpoint: Value,
    pub status: SourceStatus,
    pub finished: Option<Finished>,
}

/// The result of a watcher's latest check.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceStatus {
    /// One line for people.
    pub summary: String,
    /// For programs and views that know the kind. Null keeps the previous details.
    pub details: Value,
    pub trouble: Option<Trouble>,
    /// See [`SourceWait::is_server`].
    #[serde(default)]
    pub is_server: bool,
}

/// Why a watcher has finished with a wait. The update's last event explains it in words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finished {
    /// The condition was met. The value is the result's record for programs, or null.
    Happened(Value),
    /// The condition can never be met.
    Impossible,
}

/// The stored part of a wait's last update. Large and seldom read, so kept apart from the wait.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SourceProgress {
    pub seq: u64,
    pub summary: String,
    pub details: Value,
    pub checkpoint: Value,
    pub changed_at: Option<Timestamp>,
}

impl Update {
    /// Cleans and bounds the update. A watcher runs as its user, so the daemon cannot trust it to.
    pub fn sanitized(mut self) -> Self {
        self.events.truncate(UPDATE_EVENTS);
        for (kind, text) in &mut self.events {
            let cleaned = match kind {
                EventKind::Output => clean_line(text),
                EventKind::Notice => clean(text),
            };
            *text = cut(cleaned, EVENT_BYTES);
        }
        self.notices.truncate(UPDATE_NOTICES);
        for notice in &mut self.notices {
            *notice = shorten(notice, NOTIFICATION_BYTES);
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
    if !fits(value, bytes) {
        *value = Value::Null;
    }
}

fn fits(value: &Value, bytes: usize) -> bool {
    value.to_string().len() <= bytes && depth(value) <= JSON_DEPTH
}

/// Refuses a checkpoint that comes with a new wait, unless the wait is of the one family whose first
/// look is its caller's.
pub fn check_first_checkpoint(checkpoint: &Value, family: Family) -> Result<(), Refusal> {
    match checkpoint.is_null()
        || (family == Family::PullRequest && fits(checkpoint, PROGRESS_BYTES))
    {
        true => Ok(()),
        false => Err(Refusal::WaitInvalid(
            "only `stib pr watch` gives a checkpoint. Leave it out".into(),
        )),
    }
}

/// Refuses options that the daemon could not store, or could not read back.
pub fn check_options(options: &Value) -> Result<(), Refusal> {
    if depth(options) > JSON_DEPTH {
        return Err(Refusal::WaitInvalid(format!(
            "the options are nested more than {JSON_DEPTH} deep. Flatten them"
        )));
    }
    Refusal::check_length("wait's options", &options.to_string(), OPTIONS_BYTES)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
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
