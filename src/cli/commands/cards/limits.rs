//! `--max-cost` and `--max-tokens`.

use clap::Args;

use crate::config::person::PersonConfig;
use crate::model::agent::AgentSpec;
use crate::model::card::spending::SpendingLimits;

#[derive(Debug, Args)]
pub struct LimitFlags {}

impl LimitFlags {
    /// The limits of a new card. `agent` is `None` if the card is to get its lead's.
    pub fn for_new_card(
        self,
        _config: &PersonConfig,
        _agent: Option<&AgentSpec>,
    ) -> Option<SpendingLimits> {
        None
    }
}
