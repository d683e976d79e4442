//! The states that a card can be in, as the public interface names them.

use serde::{Deserialize, Serialize};

use crate::model::text::display_as_in_json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Idle,
    Success,
    Error,
    WaitingInput,
    WaitingPlan,
    Deferred,
    WaitingQuota,
    WaitingFreshSession,
}

impl State {
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Idle | Self::Success | Self::Error)
    }

    pub fn waits_for_stib(self) -> bool {
        matches!(
            self,
            Self::Deferred | Self::WaitingQuota | Self::WaitingFreshSession
        )
    }

    pub fn needs_person(self) -> bool {
        matches!(self, Self::WaitingInput | Self::WaitingPlan)
    }
}

/// The condition that `stib wait` or a card watch waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    #[default]
    Stopped,
    Settled,
    Done,
}

/// The status of a card that has been taken off the board.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shelf {
    Archived,
    Trashed,
}

/// Why no event may start a card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parked {
    Stopped,
    Failures,
    /// The card, or its lead, is past a limit on spending.
    Limit,
}

/// How the last turn ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Idle,
    Success,
    Error(String),
}

display_as_in_json!(Shelf, State, Until);
