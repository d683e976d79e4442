//! The cards to offer when a verb is given no reference.

use std::cmp::Reverse;

use super::arguments::MISSING_REFERENCE;
use super::render::card;
use crate::api::replies::CardView;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::text::clean;

const MOST_LISTED: usize = 10;

/// Adds a list of cards to the failure, if it is for want of a reference.
pub fn add_to(mut failure: Failure, verb: &str) -> Failure {
    if failure.error.message != MISSING_REFERENCE {
        return failure;
    }
    let cards = Daemon::running().and_then(|mut daemon| daemon.cards(None, true).ok());
    let mut cards = cards.unwrap_or_default();
    cards.retain(|card| is_likely(card, verb));
    cards.sort_by_key(|card| Reverse(card.ended_at.unwrap_or(card.created_at)));
    cards.truncate(MOST_LISTED);
    if !cards.is_empty() {
        failure.error.message +=
            &format!(". Perhaps one of these:\n{}", clean(&card::list(&cards)));
    }
    failure
}

fn is_likely(card: &CardView, verb: &str) -> bool {
    match verb {
        "cards restore" => card.shelf.is_some(),
        "cards delete" => card.done,
        _ if card.shelf.is_some() => false,
        "answer" | "approve" | "deny" => card.state.needs_person(),
        "diff" => card.worktree.is_some(),
        "merge" => card.worktree.is_some() && card.done,
        "stop" | "wait" => !card.done && card.parked.is_none(),
        "cards archive" => card.done,
        _ => true,
    }
}
