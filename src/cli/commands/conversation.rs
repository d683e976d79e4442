//! The verbs for a card's conversation: `send`, `answer`, `stop`, `report` and `wait`.

use std::time::{Duration, Instant};

use super::cards::{self, several};
use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard, Reason, Waited};
use crate::cli::arguments::text_or_stdin;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::card;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Until;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::time::format_duration;

pub fn send(card: String, words: Vec<String>, is_automation: bool) -> Outcome {
    if words.is_empty() {
        return Err(Failure::usage(
            "give a card and a message: stib send 905 'TEXT'",
        ));
    }
    let text = text_or_stdin(words.join(" "))?;
    let OneCard { card } = Daemon::find()?.call(&Call::Send {
        card,
        text,
        automation: Some(is_automation),
    })?;
    let text = match card.queued_messages {
        0 => format!("sent to card {}", card.id),
        _ => format!("queued for card {}: {}", card.id, card::state(&card)),
    };
    Ok(Printed::new(card, text))
}

pub fn answer(card: String, words: Vec<String>, request: Option<String>) -> Outcome {
    let mut daemon = Daemon::find()?;
    let is_always =
        matches!(words.as_slice(), [word] if word.trim().eq_ignore_ascii_case("always"));
    let open = match is_always {
        true => daemon.card(Some(card.clone()))?.request,
        false => None,
    };
    // Naming the request makes sure that the rule which is printed is the one that was added.
    let request = request.or_else(|| open.as_ref().map(|open| open.id.clone()));
    let OneCard { card } = daemon.call(&Call::Answer {
        card,
        words,
        request,
    })?;
    let rule = open.and_then(|open| open.always);
    let rule = rule.map(|rule| format!(", which will not ask again for: {rule}"));
    let text = format!("answered card {}{}", card.id, rule.unwrap_or_default());
    Ok(Printed::new(&card, text))
}

pub fn stop(references: Vec<String>, is_tree: bool) -> Outcome {
    if !is_tree {
        return several::for_each(references, stop_one);
    }
    let leads = several::look_up(references)?;
    // The leads are stopped first, so that they cannot start a card that the list would miss.
    let stop = |card: CardId| (card, stop_one(card.to_string()));
    let mut outcomes: Vec<_> = leads.iter().copied().map(stop).collect();
    let is_left = |card: &CardView| {
        let is_delegated = card.lead.is_some_and(|lead| leads.contains(&lead));
        is_delegated && !card.done && !leads.contains(&card.id)
    };
    let cards = Daemon::find()?.cards(None, false)?;
    outcomes.extend(cards.into_iter().filter(is_left).map(|card| stop(card.id)));
    several::combine(outcomes)
}

fn stop_one(card: String) -> Outcome {
    cards::change(Call::Stop { card }, |card| {
        let id = card.id;
        format!("is stopped and parked. `stib send {id} TEXT` starts it again")
    })
}

pub fn report() -> Outcome {
    let report = serde_json::from_str(&text_or_stdin("-".into())?).map_err(|error| {
        Refusal::Invalid(format!(
            "stdin is no report ({error}). Pipe in one JSON object, such as {{\"state\": \"waiting_input\"}}"
        ))
    })?;
    let OneCard { card } = Daemon::call_with_retry(&Call::Report(report))?;
    // A script agent's stdout is its reply, so this verb prints no text.
    Ok(Printed::new(card, String::new()))
}

pub fn wait(card: String, until: Until, timeout: Option<Duration>) -> Outcome {
    let timed_out = format!(
        "card {card} is not {until} after {}. `stib why {card}` shows what it waits for",
        format_duration(timeout.unwrap_or_default())
    );
    let call = Call::Wait {
        card,
        until: Some(until),
    };
    let waited =
        Daemon::find()?.call_until(&call, timeout.map(|timeout| Instant::now() + timeout))?;
    let Waited { reason, card } = waited.ok_or_else(|| Failure::new("WAIT_TIMEOUT", timed_out))?;
    let (id, state) = (card.id, card::outcome(&card));
    let text = match reason {
        Reason::Stopped | Reason::Settled | Reason::Done => {
            format!("card {id} is {reason}: {state}")
        }
        Reason::Parked => {
            let command = card::command_past_limit(&card).unwrap_or(format!("stib send {id} TEXT"));
            format!("card {id}: {state}\nTo go on: {command}")
        }
        Reason::OutOfWakes => format!("card {id} is out of wakes; see `stib why {id}`"),
        Reason::NeedsPerson => format!(
            "card {id} needs a person: {state}\n{}",
            card::request(&card)
        ),
    };
    Ok(Printed::new(card, text).with("reason", reason))
}
