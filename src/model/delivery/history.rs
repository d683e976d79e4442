//! The record of what became of a card's events, which `stib why` shows.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::ids::{FollowUpId, WaitId};
use crate::model::text::count;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HistoryEntry {
    pub at: Timestamp,
    #[serde(flatten)]
    pub outcome: DeliveryOutcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum DeliveryOutcome {
    Delivered {
        follow_up: FollowUpId,
        events: usize,
        sources: Vec<WaitId>,
    },
    Failed {
        follow_up: FollowUpId,
        events: usize,
        reason: String,
    },
    Dropped {
        wait: WaitId,
        events: usize,
        reason: String,
    },
}

/// Such as `2 events of wait 7`.
pub fn events_of(events: usize, wait: WaitId) -> String {
    match wait {
        WaitId::NONE => count(events, "event"),
        _ => format!("{} of wait {wait}", count(events, "event")),
    }
}

impl fmt::Display for DeliveryOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delivered {
                follow_up,
                events,
                sources,
            } => {
                let waits = sources.iter().filter(|wait| **wait != WaitId::NONE);
                let sources: Vec<String> = waits.map(WaitId::to_string).collect();
                let (events, sources) = (count(*events, "event"), sources.join(", "));
                let of = if sources.is_empty() { "" } else { " of wait " };
                write!(f, "delivered follow-up {follow_up}: {events}{of}{sources}")
            }
            Self::Failed {
                follow_up,
                events,
                reason,
            } => {
                let events = count(*events, "event");
                write!(
                    f,
                    "kept follow-up {follow_up} ({events}) to send again: {reason}"
                )
            }
            Self::Dropped {
                wait,
                events,
                reason,
            } => write!(f, "dropped {}: {reason}", events_of(*events, *wait)),
        }
    }
}
