//! The trigger of a monitor: a shell command that runs at an interval.

use std::path::PathBuf;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::exit::Exit;
use super::family::Family;
use crate::model::environment::Environment;
use crate::model::limits::{COMMAND_BYTES, COMPILED_PATTERN_BYTES, MonitorLimits, PATTERN_BYTES};
use crate::model::refusal::Refusal;
use crate::model::time::format_duration;

/// A monitor's options, as the public interface spells them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MonitorOptions {
    pub command: String,
    pub interval_ms: u64,
    pub allow_unsandboxed: bool,
    /// The exit statuses that count as success. Empty means only 0.
    pub ok_exit: Vec<u8>,
    pub on_change: bool,
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    pub once: bool,
    /// A run that fails is no event, and the first that succeeds ends the monitor.
    pub until_success: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Monitor {
    pub options: MonitorOptions,
    pub directory: PathBuf,
    pub environment: Environment,
    pub memory: RunMemory,
}

/// The state that a monitor keeps between runs and across restarts. A quiet run does not change it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunMemory {
    /// The failure that was last reported to the agent, until the command recovers.
    pub failure: Option<Exit>,
    /// With `--on-change`: the digest of the output that the next run is compared with.
    pub baseline: Option<String>,
    pub uncut_baseline: Option<String>,
    pub truncated: bool,
    pub has_lost_worktree: bool,
    pub last_stored: Option<StoredRun>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredRun {
    pub digest: String,
    pub first: i64,
    pub last: i64,
}

impl Monitor {
    pub fn new(
        mut options: MonitorOptions,
        directory: PathBuf,
        environment: Environment,
        limits: &MonitorLimits,
    ) -> Result<Self, Refusal> {
        options.check(limits)?;
        options.ok_exit.sort_unstable();
        options.ok_exit.dedup();
        if options.ok_exit.is_empty() {
            options.ok_exit.push(0);
        }
        Ok(Self {
            options,
            directory,
            environment,
            memory: RunMemory::default(),
        })
    }

    /// Whether the two monitors would make the same events.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let trimmed = |options: &MonitorOptions| MonitorOptions {
            command: options.command.trim().into(),
            ..options.clone()
        };
        self.directory == other.directory && trimmed(&self.options) == trimmed(&other.options)
    }
}

impl MonitorOptions {
    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.interval_ms)
    }

    pub fn timeout(&self, limits: &MonitorLimits) -> Duration {
        self.interval().min(limits.max_run_time)
    }

    pub fn counts_as_success(&self, exit: &Exit) -> bool {
        matches!(exit, Exit::Status(status) if self.ok_exit.contains(status))
    }

    /// Whether a run that failed with `exit` only means that the condition is not true yet.
    pub fn means_not_yet(&self, exit: &Exit) -> bool {
        self.until_success && !exit.is_fault_of_command()
    }

    fn check(&self, limits: &MonitorLimits) -> Result<(), Refusal> {
        if self.until_success && self.on_change {
            return Err(Refusal::Invalid(
                "give --until-success or --on-change, and not both".into(),
            ));
        }
        if !self.allow_unsandboxed {
            return Err(Refusal::UnsandboxedAckRequired(Family::Monitor));
        }
        let (min, max) = (limits.min_interval, limits.max_interval);
        let nearest = self.interval().max(min).min(max);
        if nearest != self.interval() {
            return Err(Refusal::IntervalInvalid {
                given: format_duration(self.interval()),
                min: format_duration(min),
                max: format_duration(max),
                nearest: format_duration(nearest),
            });
        }
        if self.command.trim().is_empty() || self.command.contains('\0') {
            return Err(Refusal::Invalid(
                "--cmd needs a shell command, as text without NUL".into(),
            ));
        }
        Refusal::check_length("command", &self.command, COMMAND_BYTES)?;
        check_pattern_length(self.pattern.as_deref().unwrap_or(""))
    }
}

/// Refuses a pattern for its length, which is all that the daemon may check.
pub fn check_pattern_length(pattern: &str) -> Result<(), Refusal> {
    Refusal::check_length("pattern", pattern, PATTERN_BYTES)
}

/// Compiles a pattern for lines, which may be searched many at a time. Compiling and matching can be
/// slow, so the daemon does neither.
pub fn compile_pattern(pattern: &str) -> Result<Regex, Refusal> {
    check_pattern_length(pattern)?;
    let compiled = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .size_limit(COMPILED_PATTERN_BYTES)
        .build();
    compiled.map_err(|error| Refusal::PatternInvalid(error.to_string()))
}
