//! A card's state in plain words. JSON's `state` says only how the last turn ended, so the words
//! also take in the card's waits, its background work and its queue.

use clap::builder::styling::Style;

use super::output::{ACTIVE, BAD, DIM, GOOD, NOTABLE};
use crate::api::replies::CardView;
use crate::model::agent::{Cause, RequestKind};
use crate::model::card::{Parked, State};
use crate::model::wait::waiting_for::waiting_words;
use crate::sources::github::actions::runs::State as Mark;

pub fn words(card: &CardView) -> String {
    let parked = card.parked.map(|parked| match parked {
        Parked::Stopped | Parked::Failures => "parked".to_owned(),
        Parked::Limit => "parked at a limit".to_owned(),
    });
    let now = match card.state {
        State::Idle | State::Success => {
            let last = || last_turn(card).into();
            return parked.or_else(|| still_to_come(card)).unwrap_or_else(last);
        }
        State::Error => "failed",
        State::Running => "running",
        State::WaitingInput => match card.request.as_ref().map(|request| request.kind) {
            Some(RequestKind::Approval) => "asks for approval",
            _ => "asks a question",
        },
        State::WaitingPlan => "proposes a plan",
        State::Deferred => "waiting to start",
        State::WaitingFreshSession => "waiting for a fresh session",
        State::WaitingQuota => match card.cause {
            None | Some(Cause::Quota) => "waiting for quota",
            Some(Cause::Overloaded) => "waiting for its provider (overloaded)",
            Some(Cause::Unreachable) => "waiting for its provider (unreachable)",
            Some(Cause::Login) => "waiting for a login",
        },
    };
    match parked.or_else(|| still_to_come(card)) {
        Some(more) => format!("{now}, {more}"),
        None => now.into(),
    }
}

fn last_turn(card: &CardView) -> &'static str {
    match card.state {
        State::Success => "finished",
        _ if has_never_run(card) => "not started",
        _ => "stopped",
    }
}

/// What keeps a stopped card from being done.
fn still_to_come(card: &CardView) -> Option<String> {
    if card.done || !card.state.is_stopped() {
        return None;
    }
    let other = match (card.settled, card.queued_events + card.queued_messages) {
        (false, _) => "working in the background",
        (true, 1..) => "waiting for its next turn",
        // An older daemon does not say what the waits are.
        (true, 0) => "waiting",
    };
    Some(waiting_words(&card.waiting_for).unwrap_or(other.into()))
}

/// Whether the card has had no turn and has none to come, like a draft in a passive column.
pub fn has_never_run(card: &CardView) -> bool {
    card.done && card.state == State::Idle && card.ended_at.is_none()
}

/// The symbol that stands before the card in a list, and the colour of that and of its words.
pub fn mark(card: &CardView) -> (Mark, Style) {
    match card.state {
        State::Running => (Mark::Running, ACTIVE),
        state if state.needs_person() => (Mark::Gated, NOTABLE),
        _ if card.parked.is_some() => (Mark::Cancelled, NOTABLE),
        State::Error => (Mark::Failed, BAD),
        State::WaitingQuota => (Mark::Queued, NOTABLE),
        State::Success if card.done => (Mark::Passed, GOOD),
        _ if card.done => (Mark::Skipped, DIM),
        _ => (Mark::Queued, ACTIVE),
    }
}
