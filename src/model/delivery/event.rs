//! An event: one item that a wait reports to its agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::notification::Audience;
use crate::model::ids::WaitId;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// The position among all of the card's events.
    pub sequence: i64,
    pub at: Timestamp,
    pub wait: WaitId,
    /// The wait's name, kept here because the event may outlive the wait.
    pub source: String,
    pub kind: EventKind,
    pub text: String,
    /// On a run's last line: how many later runs printed the same.
    pub repeats: usize,
    pub audience: Audience,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// A line that a command printed.
    Output,
    /// Stib's own message about the wait.
    Notice,
}

/// The wait that an event comes from.
#[derive(Debug, Clone)]
pub struct Sender {
    pub wait: WaitId,
    /// Such as `monitor 7 "the build"`.
    pub name: String,
    pub audience: Audience,
}
