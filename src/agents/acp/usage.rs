//! An ACP agent's figures of usage: tokens with each prompt's response, and a running total of the
//! session's cost in its updates.

use serde_json::Value;

use crate::agents::protocol::json::list;
use crate::agents::protocol::usage::{cost, tokens};
use crate::model::agent::Usage;

/// The tokens in a prompt's response.
pub fn of_turn(result: &Value) -> Usage {
    // claude-agent-acp has its sub-agents and its own calls of the model only in this list.
    let names = [
        "inputTokens",
        "outputTokens",
        "cachedInputTokens",
        "cachedWriteTokens",
    ];
    let of_models = list(&result["_meta"]["quota"]["model_usage"])
        .map(|model| tokens(&model["token_count"], names))
        .fold(Usage::default(), Usage::plus);

    let usage = &result["usage"];
    let names = [
        "inputTokens",
        "outputTokens",
        "cachedReadTokens",
        "cachedWriteTokens",
    ];
    let listed = tokens(usage, names);
    let with_thoughts = listed.plus(Usage {
        output_tokens: usage["thoughtTokens"].as_u64(),
        ..Usage::default()
    });
    // Only the total tells whether the output has the thoughts in it already.
    let standard = match with_thoughts.tokens() == usage["totalTokens"].as_u64() {
        true => with_thoughts,
        false => listed,
    };
    match of_models.tokens() > standard.tokens() {
        true => of_models,
        false => standard,
    }
}

/// The session's cost so far, if the update gives it in dollars.
pub fn total_cost(update: &Value) -> Option<Usage> {
    let is_given = update["sessionUpdate"] == "usage_update" && update["cost"]["currency"] == "USD";
    Some(cost(&update["cost"]["amount"])).filter(|total| is_given && total.cost_usd.is_some())
}
