//! The text of each entry in the list.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;

use super::board::{Board, CardStatus, Item};
use super::wait_rows::WaitRows;
use crate::api::replies::{CardView, Held};
use crate::cli::render::facts::{FactColumns, Facts};
use crate::cli::render::layout::{path, width};
use crate::cli::render::output::{ACTIVE, BAD, BOLD, DIM, NOTABLE, paint};
use crate::cli::render::tree::{branch, indent};
use crate::cli::render::{card, state};
use crate::model::card::{Parked, State};
use crate::model::ids::CardId;
use crate::model::text::{count, shorten};
use crate::sources::github::actions::view::draw::{FRAME_TIME, clock};
use crate::sources::github::actions::view::symbols::Symbols;

pub const INDENT: &str = "    ";
/// In a terminal narrower than this, columns are not padded to line up, and a card's title takes
/// the room of its figures.
pub const MIN_WIDTH_FOR_ALIGNMENT: usize = 60;
/// In a terminal narrower than this, a card's agent and id are left out.
const MIN_WIDTH_FOR_AGENT: usize = 90;
/// The length to which one line's text is cut: more than any terminal has room for.
const LINE_CHARS: usize = 400;
const DAY_MILLIS: i64 = 86_400_000;

/// One line of the screen. Its text may hold the colour codes of `paint`.
#[derive(Debug, Default)]
pub struct Row {
    pub text: String,
    /// Text for the right edge, shown if there is room.
    pub right: String,
    /// `text` is cut to make room for `right`.
    pub keeps_right: bool,
}

impl From<String> for Row {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct DisplayOptions<'a> {
    /// The user who is looking. Their own cards do not show an owner.
    pub viewer: &'a str,
    pub home: Option<&'a Path>,
    pub symbols: &'static Symbols,
    pub width: usize,
    /// The time that spinners, countdowns and the clocks of CI jobs are drawn for.
    pub now: Timestamp,
}

impl DisplayOptions<'_> {
    fn folder(&self, folder: &Path) -> String {
        match self.home.and_then(|home| folder.strip_prefix(home).ok()) {
            Some(within) => path(&Path::new("~").join(within)),
            None => path(folder),
        }
    }

    /// The time left until `at`, such as `4m 05s`. It is never less than a second.
    pub fn time_to(&self, at: Timestamp) -> String {
        let millis = (at.as_millisecond() - self.now.as_millisecond()).max(1) + 999;
        match millis / DAY_MILLIS {
            days @ 2.. => format!("{days}d"),
            _ => clock(millis).trim_start().into(),
        }
    }
}

/// The counts for the headline: first the cards that need a person, and then the rest.
pub fn summary(board: &Board) -> String {
    let sum = |of: fn(&CardView) -> usize| board.cards.values().map(|one| of(&one.card)).sum();
    let asking: usize = sum(|card| card.state.needs_person().into());
    let running: usize = sum(|card| (card.state == State::Running).into());
    let parked: usize = sum(|card| card.parked.is_some().into());
    let failed: usize = sum(|card| (card.state == State::Error && card.parked.is_none()).into());
    let waits = sum(|card| card.waits);
    let events = board.cards.values().map(CardStatus::events_held).sum();
    let parts = [
        (1, count(board.cards.len(), "card")),
        (asking, paint(NOTABLE, format!("{asking} asking"))),
        (running, paint(ACTIVE, format!("{running} running"))),
        (parked, paint(NOTABLE, format!("{parked} parked"))),
        (failed, paint(BAD, format!("{failed} failed"))),
        (waits, count(waits, "wait")),
        (events, count(events, "event") + " queued"),
    ];
    let parts = parts.into_iter().filter(|(number, _)| *number > 0);
    parts.map(|(_, text)| text).collect::<Vec<_>>().join(", ")
}

pub struct RowBuilder<'a> {
    board: &'a Board,
    options: DisplayOptions<'a>,
    /// How many leads each listed card stands under.
    depths: BTreeMap<CardId, usize>,
    /// These widths line up the listed cards. The first includes their indents.
    reference_width: usize,
    state_width: usize,
    agent_width: usize,
    facts: FactColumns,
}

impl<'a> RowBuilder<'a> {
    pub fn new(board: &'a Board, items: &[Item], options: DisplayOptions<'a>) -> Self {
        let cards = || items.iter().filter_map(|item| item.card());
        let widest = |of: &dyn Fn(&CardView, usize) -> usize| {
            let widths = cards().map(|(card, depth)| of(card, depth));
            let is_aligned = options.width >= MIN_WIDTH_FOR_ALIGNMENT;
            widths.max().filter(|_| is_aligned).unwrap_or(0)
        };
        // A state that takes over a quarter of the line pushes only its own title to the right.
        let state_width = |card: &CardView, _| {
            let width = Some(state::words(card).len());
            width
                .filter(|width| *width <= options.width / 4)
                .unwrap_or(0)
        };
        let facts = cards().map(|(card, _)| Facts::new(card, board.lines_of(card), options.now));
        Self {
            board,
            options,
            depths: cards().map(|(card, depth)| (card.id, depth)).collect(),
            reference_width: widest(&|card, depth| indent(depth).len() + width(&card.reference)),
            state_width: widest(&state_width),
            agent_width: widest(&|card, _| width(&owner_and_agent(card, options))),
            facts: FactColumns::of(facts),
        }
    }

    pub fn lines(&self, item: Item) -> Vec<Row> {
        let depth = item.target().and_then(|it| self.depths.get(&it.card));
        let indent = indent(depth.copied().unwrap_or(0));
        let waits = WaitRows {
            board: self.board,
            options: DisplayOptions {
                width: self.options.width.saturating_sub(indent.len()),
                ..self.options
            },
        };
        let mut rows = match item {
            Item::Column(project, column, cards) => {
                let name = paint(BOLD, format!("{} / {}", project.key, column.name));
                let kind = if column.active { "" } else { ", passive" };
                let facts = paint(DIM, count(cards, "card") + kind);
                let heading = Row {
                    text: format!("{name}  {facts}"),
                    right: paint(DIM, self.options.folder(&project.path)),
                    keeps_right: false,
                };
                vec![Row::default(), heading]
            }
            Item::Card(status, depth) => {
                let notes = notes(status, self.options).into_iter();
                let notes = notes.map(|note| format!("{indent}{INDENT}{note}").into());
                return [self.card(&status.card, depth)]
                    .into_iter()
                    .chain(notes)
                    .collect();
            }
            Item::Monitor(monitor) => vec![waits.monitor(monitor)],
            Item::Watch(watch) => vec![waits.watch(watch)],
            Item::Actions(watch) => waits.actions(watch),
            Item::Wait(wait) => waits.other_wait(wait),
            Item::Fold(cards) => {
                vec![paint(DIM, format!("+{cards} more done; f shows them")).into()]
            }
        };
        for row in &mut rows {
            row.text.insert_str(0, &indent);
        }
        rows
    }

    fn card(&self, card: &CardView, depth: usize) -> Row {
        let options = self.options;
        let (mark, style) = state::mark(card);
        let frames = options.symbols.mark(mark);
        let frame = options.now.as_millisecond().unsigned_abs() / FRAME_TIME.as_millis() as u64;
        let gap =
            |wide: usize, used: usize| " ".repeat(wide.checked_sub(used).map_or(1, |n| n + 2));
        let (branch, state) = (branch(depth, options.symbols), card::state(card));
        let facts = Facts::new(card, self.board.lines_of(card), options.now);
        let mut right = self.facts.line(&facts);
        if self.agent_width > 0 {
            let agent = owner_and_agent(card, options);
            right += &paint(DIM, format!("  {agent:>0$}", self.agent_width));
        }
        Row {
            text: format!(
                "{branch}{} {}{}{state}{}{}",
                paint(style, frames[frame as usize % frames.len()]),
                card.reference,
                gap(
                    self.reference_width,
                    width(&branch) + width(&card.reference)
                ),
                gap(self.state_width, width(&state)),
                one_line(&card.title),
            ),
            right,
            keeps_right: options.width >= MIN_WIDTH_FOR_ALIGNMENT,
        }
    }
}

/// The card's owner if that is not the viewer, and its agent and id if there is room.
fn owner_and_agent(card: &CardView, options: DisplayOptions) -> String {
    let owner = Some(card.owner.clone()).filter(|owner| owner != options.viewer);
    let agent =
        (options.width >= MIN_WIDTH_FOR_AGENT).then(|| format!("{} #{}", card.agent, card.id));
    Vec::from_iter(owner.into_iter().chain(agent)).join(" ")
}

pub fn one_line(text: &str) -> String {
    shorten(text, LINE_CHARS)
}

/// The lines under a card: its request, its error, its background work, and its queued events and
/// messages.
fn notes(status: &CardStatus, options: DisplayOptions) -> Vec<String> {
    let CardStatus { card, held, .. } = status;
    let note =
        |style, label: &str, text: &str| format!("{} {}", paint(style, label), one_line(text));
    let mut notes = Vec::new();
    // A script agent has no request, and asks its question in its reply.
    let asked = card.request.as_ref().map(|request| &request.text);
    let reply =
        Some(&card.last_reply).filter(|reply| card.state.needs_person() && !reply.is_empty());
    notes.extend(asked.or(reply).map(|text| note(NOTABLE, "asks", text)));
    notes.extend(card.error.iter().map(|error| note(BAD, "error", error)));
    notes.extend(card::command_past_limit(card).map(|command| note(NOTABLE, "to go on", &command)));
    let background = card::background(card);
    notes.extend((!background.is_empty()).then(|| note(DIM, "background", &background)));
    let in_turn = card::counted([(status.events_in_turn(), "event")]);
    notes.extend((!in_turn.is_empty()).then(|| note(DIM, "woken by", &in_turn)));

    let queued = card::counted([
        (status.events_held(), "event"),
        (card.queued_messages, "message"),
    ]);
    let hold_reason = held.as_ref().map(|held| hold_reason(card, held, options));
    match (queued.is_empty(), hold_reason) {
        (false, Some(hold_reason)) => {
            notes.push(note(NOTABLE, &format!("{queued} held"), &hold_reason))
        }
        (false, None) => notes.push(paint(NOTABLE, format!("{queued} queued"))),
        (true, Some(hold_reason)) if card.state.waits_for_stib() => {
            notes.push(note(NOTABLE, "held", &hold_reason))
        }
        (true, _) => {}
    }
    notes
}

/// The reason for a hold, worded to follow "held". The daemon's own message is replaced where it
/// names a `stib` verb for which `top` has a key.
fn hold_reason(card: &CardView, held: &Held, options: DisplayOptions) -> String {
    let time = held.until.map(|until| options.time_to(until));
    match (held.reason.as_str(), time) {
        ("running", _) => "until its turn ends".into(),
        ("needs_person", _) => "until it is answered".into(),
        ("parked", _) if card.parked == Some(Parked::Limit) => "until the limit is raised".into(),
        ("parked", _) => "until a message starts it again".into(),
        (_, Some(time)) => format!("for {time}: {}", held.message),
        (_, None) => format!("as {}", held.message),
    }
}
