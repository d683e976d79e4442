//! A refusal or a failure of a watch, with the code and the advice that its caller gets.

use serde::{Deserialize, Serialize};

use super::fault::Fault;

/// Why a watch cannot start, or cannot go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub code: String,
    pub message: String,
}

impl Problem {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.into(),
            message: message.into(),
        }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        let advice = match fault {
            Fault::RateLimited { .. } => ". Try again once it is back",
            Fault::Status(..) | Fault::Transport(_) => {
                ". Check the connection with `gh api user`, and try again"
            }
            Fault::OfRemote(..) => {
                ". Each GitHub remote is asked. If only this one fails, choose another with --repo OWNER/REPO"
            }
            _ => "",
        };
        Self::new(fault.code(), format!("{fault}{advice}"))
    }
}
