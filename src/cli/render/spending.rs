//! What a card has used and may use, as text.

use crate::api::replies::CardView;
use crate::model::agent::{Dollars, Usage, format_tokens};
use crate::model::card::spending::SpendingLimits;

const NANOS_PER_CENT: u64 = 10_000_000;

/// Such as `$0.42, 15k tokens (2k in, 1k out, 12k cached)`. Empty if the agent reports nothing.
pub fn usage(usage: Usage) -> String {
    let sorts = [
        (usage.input_tokens, "in"),
        (usage.output_tokens, "out"),
        (usage.cached_tokens, "cached"),
    ];
    let sorts = sorts.map(|(tokens, sort)| Some(format!("{} {sort}", format_tokens(tokens?))));
    let all = (usage.tokens()).map(|all| format!("{} ({})", tokens(all), listed(sorts)));
    listed([usage.cost_usd.map(|cost| cost.to_string()), all])
}

pub fn limits(limits: SpendingLimits) -> String {
    let cost = limits.max_cost.map(|cost| cost.to_string());
    listed([cost, limits.max_tokens.map(tokens)])
}

/// The command that doubles what `card` may use, if it has reached a limit of its own.
pub fn raise_command(card: &CardView) -> Option<String> {
    let used = card.usage.plus(card.delegated_usage);
    let cost = reached(used.cost_usd, card.limits.max_cost).map(|cost| {
        let cents = cost.nanos.div_ceil(NANOS_PER_CENT / 2);
        let nanos = cents.saturating_mul(NANOS_PER_CENT);
        format!(" --max-cost {}", f64::from(Dollars { nanos }))
    });
    let tokens = reached(used.tokens(), card.limits.max_tokens)
        .map(|tokens| format!(" --max-tokens {}", format_tokens(tokens.saturating_mul(2))));
    let flags: String = cost.into_iter().chain(tokens).collect();
    (!flags.is_empty()).then(|| format!("stib cards set {}{flags}", card.id))
}

/// `used`, if it has reached `limit`.
fn reached<T: Ord>(used: Option<T>, limit: Option<T>) -> Option<T> {
    used.filter(|used| limit.is_some_and(|limit| *used >= limit))
}

fn tokens(tokens: u64) -> String {
    format!("{} tokens", format_tokens(tokens))
}

fn listed<const N: usize>(parts: [Option<String>; N]) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
