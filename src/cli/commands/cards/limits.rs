//! `--max-cost` and `--max-tokens`.

use clap::Args;

use crate::cli::caller::identity::has_own_card;
use crate::cli::render::output::note;
use crate::config::person::PersonConfig;
use crate::config::spending::{CostLimit, TokenLimit};
use crate::model::agent::AgentSpec;
use crate::model::card::spending::SpendingLimits;

#[derive(Debug, Clone, Copy, Args)]
pub struct LimitFlags {
    /// Park the card when a turn ends past this many US dollars, with the cards that it started; or none
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<CostLimit>,
    /// Likewise for input, output and cached tokens together: 500k, 2M or none
    #[arg(long, value_name = "TOKENS")]
    max_tokens: Option<TokenLimit>,
}

impl LimitFlags {
    pub fn is_given(self) -> bool {
        self.max_cost.is_some() || self.max_tokens.is_some()
    }

    /// `others`, with each limit that is given in its place.
    pub fn over(self, others: SpendingLimits) -> SpendingLimits {
        SpendingLimits {
            max_cost: self.max_cost.map_or(others.max_cost, |given| given.0),
            max_tokens: self.max_tokens.map_or(others.max_tokens, |given| given.0),
        }
    }

    /// The limits of a new card, if it has any. A delegated card gets no defaults, since its lead's limits cover it.
    pub fn for_new_card(
        self,
        config: &PersonConfig,
        agent: Option<&AgentSpec>,
    ) -> Option<SpendingLimits> {
        let mut defaults = SpendingLimits::default();
        if let Some(agent) = agent.filter(|_| !has_own_card()) {
            defaults.max_cost = config.max_cost.and_then(|limit| limit.0);
            defaults.max_tokens = config.max_tokens.and_then(|limit| limit.0);
            // A refusal would keep the person from using this agent at all.
            let is_unusable = self.max_cost.is_none() && !agent.kind.can_report_cost();
            if defaults.max_cost.take_if(|_| is_unusable).is_some() {
                note(&format!(
                    "{} reports no cost, so your max_cost does not hold for this card. --max-tokens would",
                    agent.name
                ));
            }
        }
        Some(self.over(defaults)).filter(|limits| *limits != SpendingLimits::default())
    }
}
