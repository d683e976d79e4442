//! The verbs for a card's conversation: `send`, `answer`, `stop`, `report`, `wait` and `logs`.

use std::time::{Duration, Instant};

use serde_json::json;

use super::cards;
use crate::api::calls::Call;
use crate::api::replies::{LogPage, OneCard, Reason, Waited};
use crate::cli::arguments::text_or_stdin;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::output::{Output, is_closed};
use crate::cli::render::{card, log};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Until;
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
        _ => format!("queued for card {}, which is {}", card.id, card.state),
    };
    Ok(Printed::new(card, text))
}

pub fn answer(card: String, words: Vec<String>, request: Option<String>) -> Outcome {
    let OneCard { card } = Daemon::find()?.call(&Call::Answer {
        card,
        words,
        request,
    })?;
    Ok(Printed::new(&card, format!("answered card {}", card.id)))
}

pub fn stop(card: String) -> Outcome {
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
            format!("card {id} is parked: {state}\n`stib send {id} TEXT` starts it again")
        }
        Reason::OutOfWakes => format!("card {id} is out of wakes; see `stib why {id}`"),
        Reason::NeedsPerson => format!(
            "card {id} needs a person: {state}\n{}",
            card::request(&card)
        ),
    };
    Ok(Printed::new(card, text).with("reason", reason))
}

pub fn logs(card: Option<String>, follows: bool, output: Output) -> Outcome {
    let mut daemon = Daemon::find()?;
    if follows {
        return follow(&mut daemon, card, output);
    }
    let (mut entries, mut cursor) = (Vec::new(), None);
    loop {
        let page: LogPage = daemon.call(&Call::Logs {
            card: card.clone(),
            cursor,
            follow: None,
        })?;
        if page.entries.is_empty() {
            let text = lines(entries.iter().map(log::entry));
            return Ok(Printed::new(entries, text));
        }
        entries.extend(page.entries);
        cursor = Some(page.cursor);
    }
}

/// Prints each entry as it comes, until the card is done or parked.
pub fn follow(daemon: &mut Daemon, card: Option<String>, output: Output) -> Outcome {
    let mut cursor = None;
    loop {
        let call = Call::Logs {
            card: card.clone(),
            cursor,
            follow: Some(true),
        };
        let Some(page) = daemon.call_until::<LogPage>(&call, None)? else {
            continue;
        };
        for entry in &page.entries {
            output.print(&Printed::new(entry, log::entry(entry)));
        }
        if is_closed() {
            return Ok(Printed::nothing());
        }
        if let Some(reason) = page.ended {
            return Ok(Printed::new(
                json!({"ended": reason}),
                format!("the card is {reason}"),
            ));
        }
        cursor = Some(page.cursor);
    }
}
