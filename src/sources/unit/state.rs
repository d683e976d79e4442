//! What a unit's state means for a wait on it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::text::display_as_in_json;
use crate::model::time::format_time;
use crate::sources::systemd::bus::Properties;

/// A unit that was inactive for less than this was restarted, which is no stop.
const RESTART_MICROSECONDS: u64 = 1_000_000;
/// How the kernel says that a process exited, and was not killed.
const CLD_EXITED: i32 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    #[default]
    Stopped,
    Failed,
    Active,
}

display_as_in_json!(Goal);

#[derive(Debug, Default)]
pub struct UnitState {
    active: String,
    sub: String,
    result: String,
    /// How the main process ended: the kernel's code, and the status or the signal.
    main_exit: (i32, i32),
    pub has_job: bool,
    changed_at: Timestamp,
    history: History,
}

/// The part of a state that shows what a unit did while nothing watched it. It is the wait's checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    boot: String,
    is_up: bool,
    restarts: u32,
    /// When the unit last stopped, started and became active, in microseconds since the boot.
    stopped_at: u64,
    started_at: u64,
    active_at: u64,
}

impl UnitState {
    pub fn new(properties: &Properties, boot: &str) -> Self {
        let active: String = properties.get("ActiveState");
        let changed_at = properties.get::<u64>("StateChangeTimestamp").cast_signed();
        Self {
            sub: properties.get("SubState"),
            result: properties.get("Result"),
            main_exit: (
                properties.get("ExecMainCode"),
                properties.get("ExecMainStatus"),
            ),
            has_job: properties.has_job(),
            changed_at: Timestamp::from_microsecond(changed_at).unwrap_or_default(),
            history: History {
                boot: boot.into(),
                is_up: !matches!(active.as_str(), "inactive" | "failed"),
                restarts: properties.get("NRestarts"),
                stopped_at: properties.get("InactiveEnterTimestampMonotonic"),
                started_at: properties.get("InactiveExitTimestampMonotonic"),
                active_at: properties.get("ActiveEnterTimestampMonotonic"),
            },
            active,
        }
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn summary(&self) -> String {
        format!("{} ({})", self.active, self.sub)
    }

    /// Whether the unit is not running, and is not about to be.
    pub fn is_at_rest(&self) -> bool {
        !self.history.is_up && !self.has_job
    }

    fn will_restart(&self) -> bool {
        self.sub.contains("auto-restart")
    }

    fn has_failed(&self) -> bool {
        (self.active == "failed" && !self.has_job)
            || (self.will_restart() && self.result != "success")
    }

    /// What to say of the unit if it has reached `goal`.
    pub fn news(&self, goal: Goal) -> Option<String> {
        let what = match goal {
            Goal::Active if self.active == "active" => {
                return Some(format!("is {}{}", self.summary(), self.since()));
            }
            Goal::Stopped | Goal::Failed if self.has_failed() => "has failed",
            Goal::Stopped if self.is_at_rest() || self.will_restart() => "has stopped",
            Goal::Active | Goal::Stopped | Goal::Failed => return None,
        };
        let restart = if self.will_restart() {
            ". systemd restarts it"
        } else {
            ""
        };
        Some(format!("{what}{}{}{restart}", self.since(), self.outcome()))
    }

    /// What to say if the unit reached `goal` after the state `before`, and has left it again.
    pub fn missed_news(&self, goal: Goal, before: &History) -> Option<String> {
        let now = &self.history;
        let has_restarted = now.boot == before.boot && now.restarts > before.restarts;
        let was_down = before.is_up
            && now.started_at > before.started_at
            && now.started_at > now.stopped_at + RESTART_MICROSECONDS;
        let what = match goal {
            Goal::Stopped if now.boot != before.boot => "stopped when the machine went down",
            Goal::Stopped | Goal::Failed if has_restarted => "ended, and systemd restarted it",
            Goal::Stopped if was_down => "stopped, and was started again",
            Goal::Active if now.active_at > 0 && now.active_at != before.active_at => {
                "was active meanwhile"
            }
            Goal::Active | Goal::Stopped | Goal::Failed => return None,
        };
        Some(format!("{what}. It is now {}", self.summary()))
    }

    /// systemd keeps no time for a unit that has not run lately.
    fn since(&self) -> String {
        match self.changed_at == Timestamp::UNIX_EPOCH {
            true => String::new(),
            false => format!(" since {}", format_time(self.changed_at)),
        }
    }

    fn outcome(&self) -> String {
        let exit = match self.main_exit {
            (0, _) => String::new(),
            (CLD_EXITED, status) => format!(", exit status {status}"),
            (_, signal) => format!(", killed by signal {signal}"),
        };
        match self.result.is_empty() || self.changed_at == Timestamp::UNIX_EPOCH {
            true => String::new(),
            false => format!(", with result {}{exit}", self.result),
        }
    }
}
