//! `stib why`: a card's waits, its queued events, the reason that they are held, and its recent
//! history.

use crate::api::calls::Call;
use crate::api::replies::Why;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{fields, lines, relative};
use crate::cli::render::{card, wait};
use crate::client::daemon::Daemon;
use crate::model::delivery::history::events_of;
use crate::model::text::count;

const HISTORY_LINES: usize = 10;

pub fn why(card: Option<String>) -> Outcome {
    let why: Why = Daemon::find()?.call(&Call::Why { card })?;
    let queued = why
        .queued
        .iter()
        .map(|queued| events_of(queued.events, queued.wait));
    let messages = Some(why.card.queued_messages).filter(|messages| *messages > 0);
    let messages = messages.map(|messages| count(messages, "message"));
    let follow_up = why.follow_up.iter().map(|follow_up| {
        let failures = match follow_up.failures {
            0 => String::new(),
            failures => format!(", after {}", count(failures, "failed turn")),
        };
        format!(
            "follow-up {} has {} of these{failures}",
            follow_up.id, follow_up.events
        )
    });
    let held = why.held.iter().map(|held| match held.until {
        Some(until) => format!("{} (ends {})", held.message, relative(until)),
        None => held.message.clone(),
    });
    let history = why
        .history
        .iter()
        .take(HISTORY_LINES)
        .map(|record| format!("{}: {}", relative(record.at), record.outcome));
    let wakes = &why.wakes;
    let details = fields([
        ("state", card::outcome(&why.card)),
        ("armed", wait::list(&why.armed)),
        (
            "queued",
            if why.queued.is_empty() && messages.is_none() {
                "nothing".into()
            } else {
                lines(queued.chain(follow_up).chain(messages))
            },
        ),
        ("held", lines(held)),
        (
            "wakes",
            format!(
                "{} of {} in the last hour, {} of {} in the last day",
                wakes.last_hour, wakes.per_hour, wakes.last_day, wakes.per_day
            ),
        ),
        ("lately", lines(history)),
    ]);
    Ok(Printed::new(
        &why,
        format!("{}\n{details}", card::headline(&why.card)),
    ))
}
