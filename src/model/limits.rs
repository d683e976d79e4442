//! All of Stib's limits: the fixed ones, and those that the configuration can set.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::time::{DAY, format_duration, parse_duration};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// The longest event. It always fits in a follow-up, beside the frame.
pub const LINE_BYTES: usize = 16 * KIB;
/// The most that one run may add to the daemon's memory and database.
pub const RUN_BYTES: usize = MIB;
pub const RUN_LINES: usize = 5000;
/// Enough of stderr for an error message and its context.
pub const STDERR_BYTES: usize = 4 * KIB;
/// Follow-ups are bounded because they cost the agent tokens.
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
/// A worker holds its pattern in memory.
pub const PATTERN_BYTES: usize = KIB;
pub const COMPILED_PATTERN_BYTES: usize = 4 * MIB;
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
/// Per person. Past this limit, the oldest undelivered notification is dropped.
pub const QUEUED_NOTIFICATIONS: usize = 200;
pub const NOTIFICATION_ATTEMPTS: usize = 10;
pub const ENTRY_BYTES: usize = 256 * KIB;
/// How much of a longer entry is cleaned of control codes. That removes bytes, so it is more than is kept.
pub const UNCLEANED_ENTRY_BYTES: usize = 2 * ENTRY_BYTES;
pub const TRANSCRIPT_BYTES: u64 = 8 * MIB as u64;
pub const HISTORY_ENTRIES: usize = 50;
pub const REMEMBERED_RUNS: usize = 10;
pub const REQUEST_BYTES: usize = 2 * MIB;
/// The most time that a job gets to stop. The daemon waits this much longer before it kills a job's
/// worker.
pub const LONGEST_JOB_STOP: Duration = Duration::from_secs(60);

/// The limits that the configuration can set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Limits {
    pub monitors: MonitorLimits,
    pub jobs: JobLimits,
    pub watches: WatchLimits,
    pub delivery: DeliveryLimits,
    pub agents: AgentLimits,
    pub people: PersonLimits,
    pub retention: Retention,
}

/// One table of `stibd.toml`, as the default file and the man page show it.
pub struct Table {
    pub description: &'static str,
    pub keys: Vec<Key>,
}

pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    /// In TOML. `None` for a key that is unset.
    pub value: Option<String>,
}

/// A setting's value as `stibd.toml` spells it.
pub trait ToToml {
    fn to_toml(&self) -> Option<String>;
}

impl ToToml for usize {
    fn to_toml(&self) -> Option<String> {
        Some(self.to_string())
    }
}

impl ToToml for Duration {
    fn to_toml(&self) -> Option<String> {
        let days = self.as_secs() / DAY.as_secs();
        Some(
            match days > 0 && self.as_millis().is_multiple_of(DAY.as_millis()) {
                true => format!("\"{days}d\""),
                false => format!("\"{}\"", format_duration(*self)),
            },
        )
    }
}

impl ToToml for Option<Duration> {
    fn to_toml(&self) -> Option<String> {
        self.map_or(Some("\"off\"".into()), |duration| duration.to_toml())
    }
}

/// Declares a table of `stibd.toml`: its struct, its `Default`, and `table()`, which describes it.
///
/// Each key is `name: Type = default => "parser"`, and the parser is optional. The doc comments are
/// what people read in `stibd --print-default-config` and in stibd.toml(5).
macro_rules! settings_table {
    (
        $(#[doc = $about:literal])+
        $table:ident {$(
            $(#[doc = $description:literal])+
            $key:ident: $type:ty = $default:expr $(=> $parser:literal)?,
        )+}
    ) => {
        $(#[doc = $about])+
        #[derive(Debug, Clone, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $table {$(
            $(#[doc = $description])+
            $(#[serde(deserialize_with = $parser)])?
            pub $key: $type,
        )+}

        impl Default for $table {
            fn default() -> Self {
                Self { $($key: $default),+ }
            }
        }

        impl $table {
            pub fn table(&self) -> Table {
                let keys = vec![$(Key {
                    name: stringify!($key),
                    description: concat!($($description),+),
                    value: self.$key.to_toml(),
                }),+];
                Table { description: concat!($($about),+), keys }
            }
        }
    };
}
pub(crate) use settings_table;

settings_table! {
    /// Limits on monitors and their runs.
    MonitorLimits {
        /// The shortest interval that a new monitor may have.
        min_interval: Duration = Duration::from_secs(10) => "positive_duration",
        /// The longest interval that a new monitor may have.
        max_interval: Duration = DAY => "positive_duration",
        /// A run is killed after this long, or after its interval if that is shorter.
        max_run_time: Duration = Duration::from_secs(60) => "positive_duration",
        /// How many of a person's commands run at a time. Their cards take turns.
        concurrent: usize = 4 => "positive",
        /// How many monitors a card may have.
        per_card: usize = 8 => "count",
        /// How long `stib monitor add` waits for the first run, beyond that run's own timeout.
        first_run_margin: Duration = Duration::from_secs(15) => "duration",
        /// How many monitors keep their worker between runs, for about 350 kB of memory each. The
        /// others cost systemd a new scope and two journal lines for each run.
        warm_runners: usize = 4096 => "count",
        /// A monitor with a longer interval never keeps its worker.
        warm_interval: Duration = Duration::from_secs(600) => "duration",
        /// A monitor with this many undelivered events pauses until they are delivered.
        backlog_events: usize = 5000 => "positive",
        /// A monitor with this many bytes of undelivered events pauses until they are delivered.
        backlog_bytes: usize = 4 * MIB => "positive",
    }
}

settings_table! {
    /// Limits on jobs. A job keeps those with which it started.
    JobLimits {
        /// How many jobs a card may have.
        per_card: usize = 8 => "count",
        /// How many of a job's last lines its event has, unless --tail is given. At most 200.
        tail: usize = 15 => "count",
        /// A job's log keeps this many bytes of the start of its output, and as many of the end.
        log_bytes: usize = 32 * MIB => "positive",
        /// How long a job's log is kept after its end. "off" keeps it for ever.
        keep_logs: Option<Duration> = Some(30 * DAY) => "duration_or_off",
        /// How long a job's processes have between SIGTERM and SIGKILL. At most "1m".
        stop_timeout: Duration = Duration::from_secs(5) => "duration",
    }
}

settings_table! {
    /// Limits on watches, and on agents' background tasks.
    WatchLimits {
        /// How many other cards a card may watch.
        per_card: usize = 32 => "count",
        /// How many active Actions watches a card may have.
        actions_per_card: usize = 3 => "count",
        /// How many pull requests a card may watch.
        pull_requests_per_card: usize = 3 => "count",
        /// How many waits of `stib when` one card may have.
        when_per_card: usize = 32 => "count",
        /// A card watch does not fire if a hand-off restarts its target within this time.
        handoff_grace: Duration = Duration::from_secs(3) => "duration",
        /// An agent's background task is abandoned after this long, so that its card can settle,
        /// and the agent is told. "off" lifts the ceiling.
        background_ceiling: Option<Duration> = Some(Duration::from_secs(6 * 3600)) => "duration_or_off",
    }
}

settings_table! {
    /// When follow-ups are sent, and how failed ones are retried.
    DeliveryLimits {
        /// How long events are collected after the first, before a follow-up goes out.
        window: Duration = Duration::from_secs(10) => "duration",
        /// How often a card may be started in an hour without a person's message. Past that its
        /// events wait, and its owner is told once.
        wakes_per_hour: usize = 60 => "positive",
        /// How often a card may be started in a day without a person's message.
        wakes_per_day: usize = 300 => "positive",
        /// The pause before a failed follow-up or notification is tried again. It doubles with each
        /// further failure.
        retry_pause: Duration = Duration::from_secs(30) => "duration",
        /// After this many failed turns of one follow-up, the card is parked. Its events are kept,
        /// and any message starts it again.
        max_failures: usize = 5 => "positive",
        /// In an outage, the pause between tries grows from `retry_pause` to this.
        max_retry_pause: Duration = Duration::from_secs(30 * 60) => "positive_duration",
        /// A card's owner is told once that its model's provider, or one of its waits, has been
        /// failing for this long. A lost login is told at once.
        outage_notice: Duration = Duration::from_secs(15 * 60) => "duration",
        /// How long the pauses in an outage of the model's provider may add up to. Then the turn
        /// fails, and a card with a follow-up is parked.
        outage_limit: Duration = 3 * DAY => "duration",
    }
}

settings_table! {
    /// Limits on working agents.
    AgentLimits {
        /// How many of one person's agents work at a time. A further start is deferred. A card that
        /// waits for a person holds no place.
        concurrent: usize = 16 => "positive",
        /// How many agents work at a time, for all people together.
        total: usize = 64 => "positive",
        /// How many of the cards that one agent started may be not yet done.
        delegated: usize = 16 => "count",
        /// How long to wait for a spent quota, if the agent does not say when it resets.
        quota_pause: Duration = Duration::from_secs(15 * 60) => "positive_duration",
    }
}

settings_table! {
    /// What one person may take of a shared daemon.
    PersonLimits {
        /// Open connections to the socket, and calls and subscriptions on D-Bus.
        connections: usize = 256 => "positive",
        /// Cards that they own.
        cards: usize = 50_000 => "count",
        /// Projects that they are in.
        projects: usize = 5000 => "count",
        /// Undelivered events over all of their cards. Past this, their monitors do not run and
        /// they can make no card.
        stored_bytes: usize = 1024 * MIB => "count",
    }
}

settings_table! {
    /// How long the past is kept of a card that waits for nothing.
    Retention {
        /// How long history is kept, and the transcript of a card that is done. "off" keeps them
        /// for ever.
        logs: Option<Duration> = Some(90 * DAY) => "duration_or_off",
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
