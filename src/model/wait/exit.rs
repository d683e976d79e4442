//! How a command ended, and the resource limits that may have ended it.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::time::format_duration;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Status(u8),
    Signal(i32),
    TimedOut {
        after_ms: u64,
    },
    CannotStart(String),
    /// A symbolic link takes the command's directory outside the card's folders.
    OutsideCard,
    /// The monitor's pattern for matching output does not compile, for this reason.
    PatternInvalid(String),
    /// The runner, which is the worker that ran the command, died or did not report in time.
    RunnerLost,
    OverLimit(ExceededLimit),
}

/// The resources that one worker's systemd scope may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResourceLimits {
    /// In bytes.
    pub memory: Option<u64>,
    pub tasks: Option<u64>,
    /// In hundredths of one core.
    pub cpu: Option<u64>,
}

/// A limit that the kernel enforced on a command. A CPU limit only slows it, so is not listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExceededLimit {
    Memory(u64),
    Tasks(u64),
}

impl Exit {
    /// Whether the command never produced a result, so that its monitor has checked nothing.
    pub fn is_failure_to_run(&self) -> bool {
        matches!(
            self,
            Self::CannotStart(_) | Self::OutsideCard | Self::PatternInvalid(_) | Self::RunnerLost
        )
    }

    /// Whether the command itself is at fault, whatever it checks. A shell exits with 126 or 127 if it
    /// cannot run or find a program.
    pub fn is_fault_of_command(&self) -> bool {
        self.is_failure_to_run() || matches!(self, Self::Status(126 | 127) | Self::OverLimit(_))
    }

    /// How a process ended: with a status, or else by a signal.
    pub fn from_status_or_signal(status: Option<i32>, signal: Option<i32>) -> Self {
        let status = status.and_then(|status| u8::try_from(status).ok());
        status.map_or(Self::Signal(signal.unwrap_or(0)), Self::Status)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exit status {status}"),
            Self::Signal(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut { after_ms } => {
                write!(
                    f,
                    "timed out after {}",
                    format_duration(Duration::from_millis(*after_ms))
                )
            }
            Self::CannotStart(why) | Self::PatternInvalid(why) => write!(f, "cannot start: {why}"),
            Self::OutsideCard => write!(f, "cannot start: its directory leads outside the card"),
            Self::RunnerLost => write!(f, "the process that ran it was killed"),
            Self::OverLimit(ExceededLimit::Memory(bytes)) => {
                write!(f, "went past its memory limit of {} MiB", bytes >> 20)
            }
            Self::OverLimit(ExceededLimit::Tasks(most)) => {
                write!(
                    f,
                    "went past its task limit of {most} processes and threads"
                )
            }
        }
    }
}
