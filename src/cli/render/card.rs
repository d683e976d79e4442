//! Cards, as text.

use super::layout::{fields, lines, path, relative, table};
use super::output::{ACTIVE, BOLD, paint};
use super::{request, spending, state};
use crate::api::replies::CardView;
use crate::model::card::Parked;
use crate::model::text::{count, shorten};

pub const NO_CARDS: &str = "no cards yet; `stib run PROMPT` makes one";

pub fn details(card: &CardView) -> String {
    let worktrees = card.worktree.iter().map(|worktree| path(&worktree.path));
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
    let waits = (card.waiting_for.iter())
        .map(|wait| format!("{}: {}", wait.kind, shorten(&wait.description, 200)));
    let ended = card.ended_at.filter(|_| card.state.is_stopped());
    let details = fields([
        ("state", outcome(card)),
        ("to go on", command_past_limit(card).unwrap_or_default()),
        ("waits for", lines(waits)),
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
        ("always allowed", lines(card.always_allowed.iter().cloned())),
        ("lead", lead.unwrap_or_default()),
        ("directory", path(&card.directory)),
        ("worktree", lines(worktrees.chain(attached))),
        ("branch", card.branch.clone().unwrap_or_default()),
        ("made", relative(card.created_at)),
        ("turn ended", ended.map(relative).unwrap_or_default()),
        ("used", spending::usage(card.usage)),
        ("its cards used", spending::usage(card.delegated_usage)),
        ("limits", spending::limits(card.limits)),
        ("last reply", card.last_reply.clone()),
        ("asks", request(card)),
    ]);
    format!("{}\n{details}", headline(card))
}

/// For a card that is parked at a limit: the command that raises it, or that shows the lead whose
/// limit it is.
pub fn command_past_limit(card: &CardView) -> Option<String> {
    card.parked.filter(|parked| *parked == Parked::Limit)?;
    let show_lead = || Some(format!("stib show {}", card.lead?));
    spending::raise_command(card).or_else(show_lead)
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
    paint(state::mark(card).1, state::words(card))
}

/// The state, with the error if there is one.
pub fn outcome(card: &CardView) -> String {
    let error = card.error.as_ref().map(|error| format!(": {error}"));
    state(card) + &error.unwrap_or_default()
}

/// The agent's open request and how to answer it. Empty if there is no request.
pub fn request(card: &CardView) -> String {
    let Some(asked) = &card.request else {
        return String::new();
    };
    let text = request::coloured(&asked.text);
    let answers = request::answers(card, asked);
    if answers.is_empty() {
        return format!("{text}\nAnswer in the terminal.");
    }
    let answers = answers.iter().map(|command| paint(ACTIVE, command));
    lines(
        [text]
            .into_iter()
            .chain(request::rule(asked))
            .chain(answers),
    )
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
