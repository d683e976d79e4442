//! The findings of `stib doctor`.

use serde::{Deserialize, Serialize};

use crate::model::text::display_as_in_json;

display_as_in_json!(Subject, Health);

/// The subject of a check, in the order of the report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Socket,
    Versions,
    Launcher,
    Settings,
    Agents,
    Gh,
    Credentials,
    Notifications,
    Disk,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Something is missing that not everyone needs.
    Warning,
    Fault,
    /// Another fault prevents this check.
    Skipped,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: Subject,
    pub status: Health,
    pub message: String,
    pub fix: Option<String>,
}

/// The reply to `Probe`.
#[derive(Debug, Deserialize)]
pub struct Probed {
    pub checks: Vec<Check>,
}

impl Subject {
    pub fn ok(self, message: impl ToString) -> Check {
        self.check(Health::Ok, message, None)
    }

    pub fn warning(self, message: impl ToString, fix: impl ToString) -> Check {
        self.check(Health::Warning, message, Some(fix.to_string()))
    }

    pub fn fault(self, message: impl ToString, fix: impl ToString) -> Check {
        self.check(Health::Fault, message, Some(fix.to_string()))
    }

    pub fn skipped(self, why: &str) -> Check {
        self.check(Health::Skipped, why, None)
    }

    /// Makes a check from one of Stib's own messages, which give the cause and then the next step.
    pub fn explained(self, status: Health, message: &str, usual_fix: &str) -> Check {
        let (cause, fix) = message.split_once(". ").unwrap_or((message, usual_fix));
        self.check(status, cause, Some(fix.into()))
    }

    fn check(self, status: Health, message: impl ToString, fix: Option<String>) -> Check {
        Check {
            name: self,
            status,
            message: message.to_string(),
            fix,
        }
    }
}
