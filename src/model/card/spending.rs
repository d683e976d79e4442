//! The limits on what a card's agent may use.

use serde::{Deserialize, Serialize};

use crate::model::agent::Dollars;

/// A card is parked when a turn ends past either of these. A lead's cover the cards that it started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SpendingLimits {
    pub max_cost: Option<Dollars>,
    pub max_tokens: Option<u64>,
}
