//! The error of a verb or a call, and the exit codes.

use std::io;

use crate::api::replies::Refused;
use crate::model::refusal::Refusal;

pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const UNREACHABLE: u8 = 3;
pub const FIRST_RUN_FAILED: u8 = 4;
pub const WATCH_UNSUCCESSFUL: u8 = 5;

#[derive(Debug)]
pub struct Failure {
    pub exit: u8,
    pub error: Refused,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self::from(Refused {
            code: code.into(),
            message: message.into(),
            state: None,
        })
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self {
            exit: USAGE,
            ..Self::new("USAGE", message)
        }
    }

    pub fn unreachable(message: impl Into<String>) -> Self {
        Self {
            exit: UNREACHABLE,
            ..Self::new("DAEMON_UNREACHABLE", message)
        }
    }

    /// Whether the call was refused, so that it is certain that nothing was changed.
    pub fn is_refusal(&self) -> bool {
        self.exit == FAILED
    }

    pub fn config(error: io::Error) -> Self {
        Self::new("CONFIG_INVALID", error.to_string())
    }
}

impl From<Refused> for Failure {
    fn from(error: Refused) -> Self {
        Self {
            exit: FAILED,
            error,
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Refused::from(refusal).into()
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new("IO_ERROR", error.to_string())
    }
}
