//! `stib cards`, and the words in which other verbs describe a card.

use super::Outcome;
use super::daemon::Daemon;
use super::grammar::CardsVerb;
use super::layout::{fields, path, relative, table};
use super::output::{ACTIVE, BAD, BOLD, DIM, GOOD, NOTABLE, Printed, paint};
use crate::api::calls::Call;
use crate::api::replies::{CardPage, CardView, OneCard};
use crate::model::card::State;
use crate::model::text::{count, shorten};

pub fn perform(verb: CardsVerb) -> Outcome {
    match verb {
        CardsVerb::Get { card } => get(card.or_own()?),
        CardsVerb::List { project } => list(project),
    }
}

fn get(card: Option<String>) -> Outcome {
    let OneCard { card } = Daemon::find()?.call(&Call::GetCard { card })?;
    let details = fields([
        ("state", outcome(&card)),
        ("background", background(&card)),
        ("armed", counted([(card.waits, "wait")])),
        (
            "queued",
            counted([
                (card.queued_events, "event"),
                (card.queued_messages, "message"),
            ]),
        ),
        ("column", card.column.clone()),
        ("owner", card.owner.clone()),
        ("agent", card.agent.clone()),
        ("directory", path(&card.directory)),
        ("made", relative(card.created_at)),
        ("last reply", card.last_reply.clone()),
        ("asks", request(&card)),
    ]);
    Ok(Printed::new(
        &card,
        format!("{}\n{details}", headline(&card)),
    ))
}

fn list(project: Option<String>) -> Outcome {
    let (mut daemon, mut cards, mut after) = (Daemon::find()?, Vec::new(), None);
    loop {
        let page: CardPage = daemon.call(&Call::ListCards {
            project: project.clone(),
            after,
        })?;
        cards.extend(page.cards);
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    let row = |card: &CardView| {
        let (id, waits) = (card.id.to_string(), card.waits.to_string());
        [
            id,
            card.reference.clone(),
            card.column.clone(),
            state(card),
            waits,
            shorten(&card.title, 60),
        ]
    };
    let text = match cards.len() {
        0 => "no cards yet; `stib run PROMPT` makes one".into(),
        _ => table(
            ["ID", "REF", "COLUMN", "STATE", "WAITS", "TITLE"],
            cards.iter().map(row),
        ),
    };
    Ok(Printed::new(cards, text))
}

pub fn headline(card: &CardView) -> String {
    format!(
        "{} ({}) {}",
        paint(BOLD, format!("card {}", card.id)),
        card.reference,
        card.title
    )
}

fn state(card: &CardView) -> String {
    let style = match card.state {
        State::Running => ACTIVE,
        State::Success => GOOD,
        State::Error => BAD,
        State::Idle => DIM,
        State::WaitingInput | State::WaitingPlan | State::Deferred => NOTABLE,
    };
    paint(style, card.state) + card.parked.map_or("", |_| ", parked")
}

/// The state, with the error if there is one.
pub fn outcome(card: &CardView) -> String {
    state(card)
        + &card
            .error
            .as_ref()
            .map(|error| format!(": {error}"))
            .unwrap_or_default()
}

/// What the agent asks and how to answer, or nothing.
pub fn request(card: &CardView) -> String {
    let asked = card.request.as_ref();
    asked
        .map(|asked| format!("{}\nstib answer {} {}", asked.text, card.id, asked.usage()))
        .unwrap_or_default()
}

fn background(card: &CardView) -> String {
    let background = &card.background;
    let parts = [
        counted([
            (background.tasks, "task"),
            (background.subagents, "sub-agent"),
        ]),
        background
            .wakeup_at
            .map(|at| format!("a wakeup {}", relative(at)))
            .unwrap_or_default(),
        if background.resume_expected {
            "about to resume"
        } else {
            ""
        }
        .into(),
    ];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as `2 events, 1 message`, leaving out what there is none of.
fn counted<const N: usize>(things: [(usize, &str); N]) -> String {
    let some = things.into_iter().filter(|(number, _)| *number > 0);
    some.map(|(number, noun)| count(number, noun))
        .collect::<Vec<_>>()
        .join(", ")
}
