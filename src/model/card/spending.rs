//! The limits on what a card's agent may use, and parking a card that is past them.

use serde::{Deserialize, Serialize};

use super::{Card, Outcome, Parked};
use crate::model::agent::{AgentKind, Dollars, Usage, format_tokens};
use crate::model::delivery::notification::NotificationKind;
use crate::model::refusal::Refusal;
use crate::model::step::Step;

/// A card is parked when a turn ends past either of these. A lead's cover the cards that it started.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SpendingLimits {
    pub max_cost: Option<Dollars>,
    pub max_tokens: Option<u64>,
}

impl SpendingLimits {
    /// The flag of the first limit that has no figure in `usage`, and the word for that figure.
    fn without_figure(self, usage: Usage) -> Option<(&'static str, &'static str)> {
        let lacks_cost = self.max_cost.is_some() && usage.cost_usd.is_none();
        let lacks_tokens = self.max_tokens.is_some() && usage.tokens().is_none();
        (lacks_cost.then_some(COST)).or(lacks_tokens.then_some(TOKENS))
    }
}

const COST: (&str, &str) = ("--max-cost", "cost");
const TOKENS: (&str, &str) = ("--max-tokens", "tokens");

impl Card {
    /// Refuses a limit that the agent is known to give no figure for.
    pub fn set_limits(&mut self, limits: SpendingLimits) -> Result<(), Refusal> {
        let (old, agent) = (self.setup.limits, &self.setup.agent);
        let changed = SpendingLimits {
            max_cost: limits.max_cost.filter(|new| old.max_cost != Some(*new)),
            max_tokens: limits.max_tokens.filter(|new| old.max_tokens != Some(*new)),
        };
        let missing = match changed.max_cost.is_some() && !agent.kind.can_report_cost() {
            true => Some(COST),
            false => self.unenforceable(changed),
        };
        if let Some((flag, figure)) = missing {
            let agent = agent.name.clone();
            return Err(Refusal::LimitWithoutFigure {
                agent,
                figure,
                flag,
            });
        }
        self.setup.limits = limits;
        Ok(())
    }

    /// The usage that the card's limits cover.
    fn total_usage(&self) -> Usage {
        self.progress.usage.plus(self.progress.delegated_usage)
    }

    /// What an ACP agent or a script reports shows only once it has had a turn.
    fn unenforceable(&self, limits: SpendingLimits) -> Option<(&'static str, &'static str)> {
        let may_report_nothing =
            matches!(self.setup.agent.kind, AgentKind::Acp | AgentKind::Command);
        let has_shown = may_report_nothing && self.progress.outcome == Outcome::Success;
        limits
            .without_figure(self.total_usage())
            .filter(|_| has_shown)
    }

    /// Tells of a limit that the card's first turn has shown to be of no effect.
    pub fn warn_of_unenforceable_limit(&self, step: &mut Step) {
        let Some((flag, figure)) = self.unenforceable(self.setup.limits) else {
            return;
        };
        let text = format!("the agent has reported no {figure}, so {flag} does not hold it back");
        match self.setup.agent.kind {
            // Most scripts use no model, and a person's default limit is given to each.
            AgentKind::Command => step.note(text),
            _ => self.alert(NotificationKind::WaitNotice, text, step),
        }
    }

    /// If the card and those that it started are past one of its limits: which, and how to go on.
    pub fn passed_limit(&self) -> Option<String> {
        let (limits, progress) = (self.setup.limits, &self.progress);
        let usage = self.total_usage();
        let cost = (usage.cost_usd.zip(limits.max_cost)).filter(|(used, most)| used > most);
        let tokens = (usage.tokens().zip(limits.max_tokens)).filter(|(used, most)| used > most);
        let (used, most, setting) = match (cost, tokens) {
            (Some((used, most)), _) => (used.to_string(), most.to_string(), "--max-cost DOLLARS"),
            (None, Some((used, most))) => (
                format!("{} tokens", format_tokens(used)),
                format_tokens(most),
                "--max-tokens TOKENS",
            ),
            (None, None) => return None,
        };
        let id = self.id;
        let users = match progress.delegated_usage == Usage::default() {
            true => format!("card {id} has"),
            false => format!("card {id} and the cards that it started have"),
        };
        Some(format!(
            "{users} used {used}, and the limit is {most}. To go on: stib cards set {id} {setting}"
        ))
    }

    /// Whether the agent is working on a message, or is waiting for an answer in the course of that.
    pub fn is_in_turn(&self) -> bool {
        let progress = &self.progress;
        progress.turn.is_some() || progress.host.as_ref().is_some_and(|host| host.busy)
    }

    /// Parks the card. Its background work ends, since that could make the agent take more turns by itself.
    pub fn park_at_limit(&mut self, step: &mut Step) {
        self.progress.parked = Some(Parked::Limit);
        if self.progress.terminal.is_none() {
            self.dismiss_host(step);
        }
    }

    /// Counts the change in the usage of a card that this one started.
    pub fn count_delegated_usage(&mut self, before: Usage, after: Usage) {
        let total = &mut self.progress.delegated_usage;
        *total = total.plus(after).minus(before);
    }
}
