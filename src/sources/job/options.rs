//! A job's options, and the settings that it keeps from its start.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::limits::{JobLimits, LONGEST_JOB_STOP};
use crate::model::refusal::Refusal;
use crate::model::text::trimmed;
use crate::model::time::{LONGEST, format_duration, millis, parse_duration};
use crate::model::wait::command::check_pattern_length;
use crate::model::wait::family::Family;
use crate::sources::lines::{CarriageReturn, Matcher};

pub const MAX_TAIL_LINES: usize = 200;
/// Each quiet spell wakes the agent.
const SHORTEST_QUIET: Duration = Duration::from_millis(100);
/// Each part of a log is a file, so tiny ones would only waste time.
const MIN_LOG_BYTES: u32 = 4096;

#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct JobOptions {
    /// The command, for `sh -c`; it runs in the current directory, with no stdin
    #[arg(
        long = "cmd",
        value_name = "COMMAND",
        required_unless_present = "program"
    )]
    pub command: Option<String>,
    /// In place of --cmd: a program and its arguments
    #[arg(last = true, conflicts_with = "command")]
    pub program: Vec<String>,
    /// Required: says you know that the command runs outside any sandbox, with the owner's permissions
    #[arg(long)]
    pub allow_unsandboxed: bool,
    /// For a server: be woken by the first line that matches; from then on the card can be done
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub ready: Option<String>,
    /// Be woken by each line that matches
    #[arg(long = "match", value_name = "REGEX", allow_hyphen_values = true)]
    #[serde(rename = "match")]
    pub pattern: Option<String>,
    /// Be woken each time that the job has written nothing for this long; it runs on
    #[arg(long = "quiet-for", value_name = "DURATION", value_parser = |typed: &str| parse_duration(typed).map(millis))]
    pub quiet_for_ms: Option<u64>,
    /// How many of its last lines the event of its end has, up to 200 [default: 15]
    #[arg(long, value_name = "LINES")]
    pub tail: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSpec {
    #[serde(flatten)]
    pub options: JobOptions,
    pub tail_lines: usize,
    pub kept_bytes: u32,
    pub keep_logs_ms: Option<u64>,
    pub stop_timeout_ms: u64,
}

/// The compiled patterns of `--ready` and `--match`.
pub struct Patterns {
    pub ready: Option<Matcher>,
    pub each: Option<Matcher>,
}

impl JobSpec {
    pub fn new(options: JobOptions, limits: &JobLimits) -> Result<Self, Refusal> {
        options.check()?;
        Ok(Self {
            tail_lines: options.tail.unwrap_or(limits.tail).min(MAX_TAIL_LINES),
            kept_bytes: u32::try_from(limits.log_bytes)
                .unwrap_or(u32::MAX)
                .max(MIN_LOG_BYTES),
            keep_logs_ms: limits.keep_logs.map(millis),
            stop_timeout_ms: millis(limits.stop_timeout.min(LONGEST_JOB_STOP)),
            options,
        })
    }
}

impl JobOptions {
    fn check(&self) -> Result<(), Refusal> {
        if !self.allow_unsandboxed {
            return Err(Refusal::UnsandboxedAckRequired(Family::Job));
        }
        [&self.ready, &self.pattern]
            .into_iter()
            .flatten()
            .try_for_each(|pattern| check_pattern_length(pattern))?;
        let words = || self.command.iter().chain(&self.program);
        let advice = if self.command.is_some() != self.program.is_empty()
            || words().next().is_none_or(|first| trimmed(first).is_empty())
            || words().any(|word| word.contains('\0'))
        {
            "give either --cmd 'COMMAND' or -- PROGRAM ARGS, as text without NUL".into()
        } else if self.tail.is_some_and(|lines| lines > MAX_TAIL_LINES) {
            format!("--tail is at most {MAX_TAIL_LINES}. `stib job logs` shows more")
        } else if self
            .quiet_for()
            .is_some_and(|quiet| !(SHORTEST_QUIET..=LONGEST).contains(&quiet))
        {
            format!(
                "--quiet-for must be from {} to ten years. Try --quiet-for 5m",
                format_duration(SHORTEST_QUIET)
            )
        } else {
            return Ok(());
        };
        Err(Refusal::WaitInvalid(advice))
    }

    pub fn patterns(&self) -> Result<Patterns, Refusal> {
        let compile = |option, pattern: &Option<String>| {
            pattern
                .as_ref()
                .map(|pattern| Matcher::new(option, pattern, CarriageReturn::Redraws))
                .transpose()
        };
        Ok(Patterns {
            ready: compile("--ready", &self.ready)?,
            each: compile("--match", &self.pattern)?,
        })
    }

    pub fn quiet_for(&self) -> Option<Duration> {
        self.quiet_for_ms.map(Duration::from_millis)
    }

    /// Programs hold lines back from a pipe, so a job whose lines are awaited writes to a terminal.
    pub fn needs_terminal(&self) -> bool {
        self.ready.is_some() || self.pattern.is_some() || self.quiet_for_ms.is_some()
    }

    /// The command as a shell would be given it.
    pub fn command_line(&self) -> String {
        match &self.command {
            Some(command) => trimmed(command).into(),
            None => shlex::try_join(self.program.iter().map(String::as_str)).unwrap_or_default(),
        }
    }

    pub fn condition(&self) -> String {
        let earlier = [
            self.ready.as_ref().map(|_| "is ready".into()),
            self.pattern
                .as_ref()
                .map(|_| "prints a matching line".into()),
            self.quiet_for()
                .map(|quiet| format!("is quiet for {}", format_duration(quiet))),
        ];
        match earlier
            .into_iter()
            .flatten()
            .collect::<Vec<String>>()
            .join(", ")
        {
            earlier if earlier.is_empty() => "when it ends".into(),
            earlier => format!("when it {earlier} or ends"),
        }
    }
}
