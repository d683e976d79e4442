//! Every bound that Stib keeps: those that the configuration can set, and the fixed ones.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::time::{DAY, parse_duration};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// One event always fits in a follow-up, beside the frame.
pub const LINE_BYTES: usize = 16 * KIB;
/// What one run may add to the daemon's memory and database.
pub const RUN_BYTES: usize = MIB;
pub const RUN_LINES: usize = 5000;
/// Enough of stderr for an error message and its context.
pub const STDERR_BYTES: usize = 4 * KIB;
/// A follow-up costs the agent tokens.
pub const FOLLOW_UP_EVENTS: usize = 100;
pub const FOLLOW_UP_BYTES: usize = 32 * KIB;
/// A message stays in its card's record until its turn starts.
pub const MESSAGE_BYTES: usize = 256 * KIB;
pub const QUEUED_MESSAGES: usize = 16;
/// Titles and descriptions are repeated in lists and follow-ups.
pub const LABEL_CHARS: usize = 200;
/// An agent may name its conversation by a path.
pub const CONVERSATION_BYTES: usize = 4 * KIB;
/// A command is one argument of `sh`, which Linux caps at 128 KiB.
pub const COMMAND_BYTES: usize = 64 * KIB;
/// A runner holds its pattern in memory.
pub const PATTERN_BYTES: usize = KIB;
pub const COMPILED_PATTERN_BYTES: usize = MIB;
/// The start of an agent's last reply is kept in its card; all of it is in the transcript.
pub const REPLY_BYTES: usize = 4 * KIB;
/// An agent's open request and its background tasks are kept in its card.
pub const REQUEST_TEXT_BYTES: usize = 64 * KIB;
pub const QUESTIONS: usize = 16;
pub const BACKGROUND_TASKS: usize = 256;
/// The start of a card's first message is kept for a fresh session.
pub const TASK_BYTES: usize = 16 * KIB;
/// How much of its target's last reply a card watch quotes.
pub const QUOTED_REPLY_BYTES: usize = KIB;
/// A project's record is read whole, with its columns, their prompts and its members.
pub const COLUMNS: usize = 32;
pub const COLUMN_PROMPT_BYTES: usize = 16 * KIB;
pub const MEMBERS: usize = 1000;
pub const WORKTREES: usize = 32;
pub const SETTLED_ACTIONS: usize = 10;
/// A notification is read at a glance.
pub const NOTIFICATION_BYTES: usize = 500;
/// For each person. Past this, the oldest that could not be delivered is given up.
pub const QUEUED_NOTIFICATIONS: usize = 200;
pub const NOTIFICATION_ATTEMPTS: usize = 10;
pub const ENTRY_BYTES: usize = 256 * KIB;
pub const TRANSCRIPT_BYTES: u64 = 8 * MIB as u64;
pub const HISTORY_ENTRIES: usize = 50;
pub const REMEMBERED_RUNS: usize = 10;
pub const REQUEST_BYTES: usize = 2 * MIB;

/// What the configuration can set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    pub monitors: MonitorLimits,
    pub watches: WatchLimits,
    pub delivery: DeliveryLimits,
    pub agents: AgentLimits,
    pub people: PersonLimits,
    pub retention: Retention,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MonitorLimits {
    #[serde(deserialize_with = "positive_duration")]
    pub min_interval: Duration,
    #[serde(deserialize_with = "positive_duration")]
    pub max_interval: Duration,
    #[serde(deserialize_with = "positive_duration")]
    pub max_run_time: Duration,
    #[serde(deserialize_with = "positive")]
    pub concurrent: usize,
    #[serde(deserialize_with = "count")]
    pub per_card: usize,
    /// How long `monitor add` waits for its first run, beyond the run's own timeout.
    #[serde(deserialize_with = "duration")]
    pub first_run_margin: Duration,
    /// How many runners stay between runs. A new scope costs systemd time and two journal lines.
    #[serde(deserialize_with = "count")]
    pub warm_runners: usize,
    #[serde(deserialize_with = "duration")]
    pub warm_interval: Duration,
    /// A monitor with this much undelivered pauses until it has drained.
    #[serde(deserialize_with = "positive")]
    pub backlog_events: usize,
    #[serde(deserialize_with = "positive")]
    pub backlog_bytes: usize,
}

impl Default for MonitorLimits {
    fn default() -> Self {
        Self {
            min_interval: Duration::from_secs(10),
            max_interval: DAY,
            max_run_time: Duration::from_secs(60),
            concurrent: 4,
            per_card: 8,
            first_run_margin: Duration::from_secs(15),
            warm_runners: 256,
            warm_interval: Duration::from_secs(600),
            backlog_events: 5000,
            backlog_bytes: 4 * MIB,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchLimits {
    #[serde(deserialize_with = "count")]
    pub per_card: usize,
    #[serde(deserialize_with = "count")]
    pub actions_per_card: usize,
    #[serde(deserialize_with = "count")]
    pub when_per_card: usize,
    #[serde(deserialize_with = "duration")]
    pub handoff_grace: Duration,
    #[serde(deserialize_with = "duration_or_off")]
    pub background_ceiling: Option<Duration>,
}

impl Default for WatchLimits {
    fn default() -> Self {
        Self {
            per_card: 32,
            actions_per_card: 3,
            when_per_card: 32,
            handoff_grace: Duration::from_secs(3),
            background_ceiling: Some(Duration::from_secs(6 * 3600)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeliveryLimits {
    #[serde(deserialize_with = "duration")]
    pub window: Duration,
    #[serde(deserialize_with = "positive")]
    pub wakes_per_hour: usize,
    #[serde(deserialize_with = "positive")]
    pub wakes_per_day: usize,
    /// The pause after a follow-up's first failed turn. It doubles with each further one.
    #[serde(deserialize_with = "duration")]
    pub retry_pause: Duration,
    #[serde(deserialize_with = "positive")]
    pub max_failures: usize,
    /// The longest pause between two tries in an outage.
    #[serde(deserialize_with = "positive_duration")]
    pub max_retry_pause: Duration,
    /// How long an outage, or a wait that cannot look, lasts before its person is told.
    #[serde(deserialize_with = "duration")]
    pub outage_notice: Duration,
    /// How long an outage of the model's provider is waited out.
    #[serde(deserialize_with = "duration")]
    pub outage_limit: Duration,
}

impl Default for DeliveryLimits {
    fn default() -> Self {
        Self {
            window: Duration::from_secs(10),
            wakes_per_hour: 60,
            wakes_per_day: 300,
            retry_pause: Duration::from_secs(30),
            max_failures: 5,
            max_retry_pause: Duration::from_secs(30 * 60),
            outage_notice: Duration::from_secs(15 * 60),
            outage_limit: 3 * DAY,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLimits {
    /// For each person.
    #[serde(deserialize_with = "positive")]
    pub concurrent: usize,
    #[serde(deserialize_with = "positive")]
    pub total: usize,
    /// How many of one lead's cards may be not yet done.
    #[serde(deserialize_with = "count")]
    pub delegated: usize,
    /// How long to wait for a spent quota, if the agent does not say when it resets.
    #[serde(deserialize_with = "positive_duration")]
    pub quota_pause: Duration,
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self {
            concurrent: 16,
            total: 64,
            delegated: 16,
            quota_pause: Duration::from_secs(15 * 60),
        }
    }
}

/// What one person may take of a shared daemon.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PersonLimits {
    #[serde(deserialize_with = "positive")]
    pub connections: usize,
    #[serde(deserialize_with = "count")]
    pub cards: usize,
    #[serde(deserialize_with = "count")]
    pub projects: usize,
    /// Undelivered events, over all of the person's cards.
    #[serde(deserialize_with = "count")]
    pub stored_bytes: usize,
}

impl Default for PersonLimits {
    fn default() -> Self {
        Self {
            connections: 256,
            cards: 50_000,
            projects: 5000,
            stored_bytes: 1024 * MIB,
        }
    }
}

/// How long the past is kept of a card that waits for nothing.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "duration_or_off")]
    pub logs: Option<Duration>,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            logs: Some(90 * DAY),
        }
    }
}

fn count<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    usize::deserialize(input)
        .map_err(|_| D::Error::custom("expected a whole number with no sign or quotes, such as 8"))
}

fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    Some(count(input)?)
        .filter(|count| *count > 0)
        .ok_or_else(|| D::Error::custom("this number must be at least 1"))
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    duration_or_off(input)?.ok_or_else(|| D::Error::custom("this setting cannot be \"off\""))
}

fn positive_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    Some(duration(input)?)
        .filter(|duration| duration.as_millis() > 0)
        .ok_or_else(|| D::Error::custom("this duration must be at least \"1ms\""))
}

fn duration_or_off<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(input)
        .map_err(|_| D::Error::custom("expected a duration in quotes, such as \"45s\""))?;
    if text.trim().eq_ignore_ascii_case("off") {
        return Ok(None);
    }
    parse_duration(&text).map(Some).map_err(D::Error::custom)
}
