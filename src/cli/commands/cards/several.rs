//! Doing one thing to several cards.

use serde_json::Value;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;

/// Performs `action` on each card. One reference gives that action's own outcome, and several give a list.
pub fn for_each(references: Vec<String>, action: impl Fn(String) -> Outcome) -> Outcome {
    if let [only] = references.as_slice() {
        return action(only.clone());
    }
    let cards = look_up(references)?.into_iter();
    combine(cards.map(|card| (card, action(card.to_string()))))
}

/// The cards' ids, each once. They are looked up first, so that a mistyped reference changes nothing.
pub fn look_up(references: Vec<String>) -> Result<Vec<CardId>, Failure> {
    let (mut daemon, mut cards) = (Daemon::find()?, Vec::new());
    for reference in references {
        let card = daemon.card(Some(reference))?.id;
        if !cards.contains(&card) {
            cards.push(card);
        }
    }
    Ok(cards)
}

/// The outcomes as one. If any has failed, that is a failure with the first one's code, which tells of every card.
pub fn combine(outcomes: impl IntoIterator<Item = (CardId, Outcome)>) -> Outcome {
    let (mut data, mut text, mut first_failure) = (Vec::<Value>::new(), Vec::new(), None);
    let mut failures = Vec::new();
    for (card, outcome) in outcomes {
        match outcome {
            Ok(printed) => {
                data.push(printed.data);
                text.push(printed.text);
            }
            Err(failure) => {
                failures.push(format!("card {card}: {}", failure.error.message));
                first_failure.get_or_insert(failure);
            }
        }
    }
    let Some(mut failure) = first_failure else {
        return Ok(Printed::new(data, lines(text)));
    };
    failure.error.message = lines(failures.into_iter().chain(text));
    Err(failure)
}
