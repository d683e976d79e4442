//! Actions watches on a card. The daemon keeps what a poller tells it, and reads none of GitHub's
//! answers: targets, checkpoints and records are opaque JSON here.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::WaitKind;
use crate::model::board::project::{Project, is_plain_absolute};
use crate::model::card::Card;
use crate::model::delivery::notification::{Audience, Occasion};
use crate::model::delivery::outbox::{EventKind, Source};
use crate::model::environment::{Environment, carried};
use crate::model::ids::WaitId;
use crate::model::limits::{LABEL_CHARS, LINE_BYTES, NOTIFICATION_BYTES};
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::model::text::{clean, cut, shorten, trimmed};

/// What each piece of opaque JSON, and a report, may take.
pub const TARGET_BYTES: usize = 16 * 1024;
pub const PROGRESS_BYTES: usize = 512 * 1024;
pub const RECORD_BYTES: usize = 1024 * 1024;
const KEY_BYTES: usize = 1024;
const NOTICES: usize = 32;
/// A report is one event, which must fit in a follow-up.
pub const REPORT_BYTES: usize = LINE_BYTES - 1024;

/// A watch as its caller asks for it, with the target already checked and resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ActionsSpec {
    /// The same for the same resolved target. One person's watches with one key share a poller.
    pub target_key: String,
    /// The target in a few words, such as `acme/app main@1a2b3c4`.
    pub description: String,
    pub target: Value,
    /// What the caller typed, for the settled record and the length of its tails.
    pub input: Value,
    pub directory: PathBuf,
    pub environment: Environment,
}

/// How far a watch has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ActionsProgress {
    /// One line for people.
    pub summary: String,
    /// The runs and their jobs, as under `details` in a settled record.
    pub details: Value,
    /// All that a new poller needs to go on from here.
    pub checkpoint: Value,
    pub failing: Option<Failing>,
}

/// Why a watch cannot see GitHub. It keeps trying.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failing {
    pub since: Timestamp,
    pub trouble: String,
    /// It will not end by itself.
    pub needs_person: bool,
}

impl Failing {
    pub fn new(since: Timestamp, why: &str, needs_person: bool) -> Self {
        Self {
            since,
            trouble: shorten(&format!("will try again: {why}"), NOTIFICATION_BYTES),
            needs_person,
        }
    }
}

impl ActionsProgress {
    /// Views and programs read it from `details`, whether a poller or the daemon found it.
    pub fn with_failing_in_details(mut self) -> Self {
        if let Some(failing) = &self.failing {
            if !self.details.is_object() {
                self.details = json!({});
            }
            self.details["trouble"] = json!(failing.trouble);
            self.details["failingSince"] = json!(failing.since);
        }
        self
    }

    /// Watches that share a poller may know its commit by different branches.
    pub fn named_for(mut self, watch: &ActionsWatch) -> Self {
        if let Some(target) = self.details.get_mut("target") {
            *target = watch.spec.description.as_str().into();
        }
        self
    }
}

/// What a poller tells the daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PollReport {
    /// Holds for each of the poller's watches. Each one costs a write, so it comes only on a change.
    Progress(ActionsProgress),
    /// The poller cannot start to watch until its person mends this, such as a file of settings.
    Unable(String),
    /// An event for each watch that has not yet had one with this `key`.
    Notice { key: String, text: String },
    /// Ends one watch. `report` is its one event, and `record` its settled record.
    Settled {
        watch: WaitId,
        report: String,
        record: Value,
    },
}

/// The id that people and programs know a watch by.
pub fn watch_id(id: WaitId) -> String {
    format!("actions-{id}")
}

pub fn parse_watch_id(typed: &str) -> Result<WaitId, Refusal> {
    let text = trimmed(typed).to_lowercase();
    let number = text.strip_prefix("actions-").unwrap_or(&text).parse();
    number.map(WaitId).map_err(|_| {
        Refusal::Invalid("a watch's id is like actions-7. `stib actions status` shows them".into())
    })
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ActionsWatch {
    pub id: WaitId,
    pub spec: ActionsSpec,
    pub started_at: Timestamp,
    audience: Audience,
    /// The keys of the notices that it has had.
    told: BTreeSet<String>,
    /// Its person knows that it is failing. Cleared when it sees GitHub again.
    #[serde(default)]
    pub is_failure_told: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ActionsEnd {
    /// With the poller's record.
    Settled(Value),
    Stopped(String),
    Broken(String),
}

impl ActionsWatch {
    fn source(&self) -> Source {
        Source {
            wait: self.id,
            name: format!(
                "Actions watch {} \"{}\"",
                watch_id(self.id),
                self.spec.description
            ),
            audience: self.audience.clone(),
        }
    }

    pub fn summary(&self) -> String {
        let ending = WaitKind::Actions.ending_command(self.id);
        format!("{} (to end it: {ending})", self.source().name)
    }

    /// The settled record. `details` are the last that its poller gave.
    pub fn record(&self, end: ActionsEnd, details: Value, now: Timestamp) -> Value {
        let (state, summary, error) = match end {
            ActionsEnd::Settled(record) => return record,
            ActionsEnd::Stopped(reason) => ("cancelled", reason, Value::Null),
            ActionsEnd::Broken(reason) => ("error", reason.clone(), reason.into()),
        };
        let mut record = json!({
            "eventVersion": 1,
            "watchId": watch_id(self.id),
            "targetKey": self.spec.target_key,
            "terminalState": state,
            "summary": format!("{}: {summary}", self.spec.description),
            "input": self.spec.input,
            "startedAt": self.started_at,
            "settledAt": now,
        });
        for (key, value) in [("details", details), ("error", error)] {
            if !value.is_null() {
                record[key] = value;
            }
        }
        record
    }
}

impl Card {
    /// Returns the watch, and whether the card had it already.
    pub fn add_actions_watch(
        &mut self,
        mut spec: ActionsSpec,
        audience: Audience,
        project: &Project,
        step: &mut Step,
    ) -> Result<(ActionsWatch, bool), Refusal> {
        self.check_wakeable(WaitKind::Actions, project)?;
        if let Some(same) = self
            .actions
            .iter()
            .find(|watch| watch.spec.target_key == spec.target_key)
        {
            return Ok((same.clone(), true));
        }
        if self.actions.len() >= step.limits.watches.actions_per_card {
            return Err(Refusal::ActionsLimit(step.limits.watches.actions_per_card));
        }
        Refusal::unless_within("target's key", &spec.target_key, KEY_BYTES)?;
        Refusal::unless_within(
            "target",
            &format!("{}{}", spec.target, spec.input),
            TARGET_BYTES,
        )?;
        if spec.target_key.is_empty() || !is_plain_absolute(&spec.directory) {
            return Err(Refusal::Invalid(
                "give a targetKey, and an absolute directory without `..`".into(),
            ));
        }
        spec.description = shorten(&spec.description, LABEL_CHARS);
        spec.environment = carried(spec.environment);
        let watch = ActionsWatch {
            id: step.ids.wait(),
            spec,
            started_at: step.now.wall,
            audience,
            told: BTreeSet::new(),
            is_failure_told: false,
        };
        self.actions.push(watch.clone());
        Ok((watch, false))
    }

    pub fn tell_actions(&mut self, id: WaitId, key: &str, text: &str, step: &mut Step) {
        if let Some(watch) = self.actions.iter_mut().find(|watch| watch.id == id)
            && watch.told.len() < NOTICES
            && watch.told.insert(cut(key.into(), KEY_BYTES))
        {
            self.outbox.push(
                &watch.source(),
                EventKind::Notice,
                cut(clean(text), REPORT_BYTES),
                step,
            );
        }
    }

    /// Tells the owner once for each outage, however many of the card's watches it hits. The agent
    /// can do nothing about it, and is not woken.
    pub fn tell_actions_failing(&mut self, id: WaitId, trouble: &str, step: &mut Step) {
        let is_known = self.actions.iter().any(|watch| watch.is_failure_told);
        if let Some(watch) = self.actions.iter_mut().find(|watch| watch.id == id) {
            watch.is_failure_told = true;
            let text = format!("{} is failing; {trouble}", watch.source().name);
            if !is_known {
                self.alert(Occasion::WaitFailing, cut(clean(&text), REPORT_BYTES), step);
            }
        }
    }

    /// The watch sees GitHub again, so its next outage is news.
    pub fn note_actions_recovered(&mut self, id: WaitId) {
        let watches = self.actions.iter_mut().filter(|watch| watch.id == id);
        watches.for_each(|watch| watch.is_failure_told = false);
    }

    /// Ends a watch with its one event.
    pub fn settle_actions(&mut self, id: WaitId, report: &str, end: ActionsEnd, step: &mut Step) {
        if let Some(watch) = self.actions.extract_if(.., |watch| watch.id == id).next() {
            self.outbox.push(
                &watch.source(),
                EventKind::Notice,
                cut(clean(report), REPORT_BYTES),
                step,
            );
            step.effects
                .push(Effect::ActionsEnded(Box::new(watch), end));
        }
    }

    /// Ends the `chosen` watches and sends the agent nothing of them. Returns their ids.
    pub fn stop_actions(
        &mut self,
        chosen: impl Fn(WaitId) -> bool,
        reason: &str,
        step: &mut Step,
    ) -> Vec<WaitId> {
        let stopped = self.actions.extract_if(.., |watch| chosen(watch.id));
        let stop = |watch: ActionsWatch| {
            let id = watch.id;
            self.outbox.drop_events_of(id, reason, step);
            step.effects.push(Effect::ActionsEnded(
                Box::new(watch),
                ActionsEnd::Stopped(reason.into()),
            ));
            id
        };
        stopped.map(stop).collect()
    }
}
