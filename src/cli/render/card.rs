//! Cards, as text.

use super::layout::{fields, lines, path, relative, table};
use super::output::{ACTIVE, BAD, BOLD, DIM, GOOD, NOTABLE, paint};
use crate::api::replies::CardView;
use crate::model::agent::Cause;
use crate::model::card::State;
use crate::model::text::{count, shorten};

pub const NO_CARDS: &str = "no cards yet; `stib run PROMPT` makes one";

pub fn details(card: &CardView) -> String {
    let worktrees = card
        .worktree
        .iter()
        .map(|worktree| format!("{} (branch {})", path(&worktree.path), worktree.branch));
    let attached = card
        .attached_worktrees
        .iter()
        .map(|attached| format!("{} (attached)", path(attached)));
    let allowed = [
        (card.allow_monitors, "arm monitors"),
        (card.can_delegate, "delegate"),
    ];
    let allowed: Vec<&str> = allowed
        .into_iter()
        .filter_map(|(is_allowed, what)| is_allowed.then_some(what))
        .collect();
    let terminal = match card.terminal {
        true => ", open in a terminal",
        false => "",
    };
    let lead = card.lead.map(|lead| format!("card {lead}"));
    let details = fields([
        ("state", outcome(card)),
        ("starts", card.resumes_at.map(relative).unwrap_or_default()),
        ("background", background(card)),
        ("armed", counted([(card.waits, "wait")])),
        (
            "queued",
            counted([
                (card.queued_events, "event"),
                (card.queued_messages, "message"),
            ]),
        ),
        ("column", column(card)),
        ("owner", card.owner.clone()),
        ("shared with", card.shared_with.join(", ")),
        ("agent", card.agent.clone() + terminal),
        ("may", allowed.join(", ")),
        ("lead", lead.unwrap_or_default()),
        ("directory", path(&card.directory)),
        ("worktree", lines(worktrees.chain(attached))),
        ("made", relative(card.created_at)),
        ("last reply", card.last_reply.clone()),
        ("asks", request(card)),
    ]);
    format!("{}\n{details}", headline(card))
}

pub fn list(cards: &[CardView]) -> String {
    let row = |card: &CardView| {
        let (id, waits) = (card.id.to_string(), card.waits.to_string());
        [
            id,
            card.reference.clone(),
            column(card),
            state(card),
            waits,
            shorten(&card.title, 60),
        ]
    };
    match cards.len() {
        0 => NO_CARDS.into(),
        _ => table(
            ["ID", "REF", "COLUMN", "STATE", "WAITS", "TITLE"],
            cards.iter().map(row),
        ),
    }
}

fn column(card: &CardView) -> String {
    let shelf = card.shelf.map(|shelf| format!(" ({shelf})"));
    card.column.clone() + &shelf.unwrap_or_default()
}

pub fn headline(card: &CardView) -> String {
    format!(
        "{} ({}) {}",
        paint(BOLD, format!("card {}", card.id)),
        card.reference,
        card.title
    )
}

pub fn state(card: &CardView) -> String {
    let style = match card.state {
        State::Running => ACTIVE,
        State::Success => GOOD,
        State::Error => BAD,
        State::Idle => DIM,
        _ => NOTABLE,
    };
    let cause = card.cause.filter(|cause| *cause != Cause::Quota);
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    paint(style, card.state) + &cause + card.parked.map_or("", |_| ", parked")
}

/// The state, with the error if there is one.
pub fn outcome(card: &CardView) -> String {
    let error = card.error.as_ref().map(|error| format!(": {error}"));
    state(card) + &error.unwrap_or_default()
}

/// The agent's open request and how to answer it. Empty if there is no request.
pub fn request(card: &CardView) -> String {
    let asked = card.request.as_ref();
    asked
        .map(|asked| match card.terminal && card.agent != "codex" {
            true => format!("{}\nAnswer in the terminal.", asked.text),
            false => format!("{}\nstib answer {} {}", asked.text, card.id, asked.usage()),
        })
        .unwrap_or_default()
}

pub fn background(card: &CardView) -> String {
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

/// Counts such as `2 events, 1 message`, without those that are zero.
pub fn counted<const N: usize>(things: [(usize, &str); N]) -> String {
    let some = things.into_iter().filter(|(number, _)| *number > 0);
    some.map(|(number, noun)| count(number, noun))
        .collect::<Vec<_>>()
        .join(", ")
}
