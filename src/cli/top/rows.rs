//! The text of each entry in the list.

use std::path::Path;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::board::{Board, CardStatus, Item};
use crate::api::by_kind::{ActionsView, Activity, MonitorView, WatchView};
use crate::api::replies::{CardView, Held};
use crate::api::waits::WaitView;
use crate::cli::render::layout::{duration, path};
use crate::cli::render::output::{ACTIVE, BAD, BOLD, DIM, NOTABLE, paint};
use crate::cli::render::{card, state, wait};
use crate::model::card::State;
use crate::model::text::{count, shorten};
use crate::sources::github::actions::view::draw::{FRAME_TIME, clock, framed};
use crate::sources::github::actions::view::rows;
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sources::github::pulls::source::PullRequest;
use crate::sources::source::Source;

const INDENT: &str = "    ";
const MAX_PANEL_WIDTH: usize = 76;
/// In a terminal narrower than this, columns are not padded to line up.
const MIN_WIDTH_FOR_ALIGNMENT: usize = 60;
/// The length to which one line's text is cut: more than any terminal has room for.
const LINE_CHARS: usize = 400;
const DAY_MILLIS: i64 = 86_400_000;

/// One line of the screen. Its text may hold the colour codes of `paint`.
#[derive(Debug, Default)]
pub struct Row {
    pub text: String,
    /// Text for the right edge, shown if there is room.
    pub right: String,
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
    fn time_to(&self, at: Timestamp) -> String {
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
    reference_width: usize,
    state_width: usize,
}

impl<'a> RowBuilder<'a> {
    pub fn new(board: &'a Board, options: DisplayOptions<'a>) -> Self {
        let widest = |of: fn(&CardView) -> usize| {
            let widths = board.cards.values().map(|status| of(&status.card));
            widths
                .max()
                .filter(|_| options.width >= MIN_WIDTH_FOR_ALIGNMENT)
        };
        Self {
            board,
            options,
            reference_width: widest(|card| card.reference.width()).unwrap_or(0),
            state_width: widest(state_width).unwrap_or(0),
        }
    }

    pub fn lines(&self, item: Item) -> Vec<Row> {
        match item {
            Item::Column(project, column, cards) => {
                let name = paint(BOLD, format!("{} / {}", project.key, column.name));
                let kind = if column.active { "" } else { ", passive" };
                let facts = paint(DIM, count(cards, "card") + kind);
                let heading = Row {
                    text: format!("{name}  {facts}"),
                    right: paint(DIM, self.options.folder(&project.path)),
                };
                vec![Row::default(), heading]
            }
            Item::Card(status) => {
                let notes = notes(status, self.options).into_iter();
                let notes = notes.map(|note| format!("{INDENT}{note}").into());
                [self.card(&status.card)].into_iter().chain(notes).collect()
            }
            Item::Monitor(monitor) => vec![self.monitor(monitor)],
            Item::Watch(watch) => vec![self.watch(watch)],
            Item::Actions(watch) => self.actions(watch),
            Item::Wait(wait) => self.other_wait(wait),
            Item::Fold(cards) => {
                vec![paint(DIM, format!("+{cards} more done; f shows them")).into()]
            }
        }
    }

    fn card(&self, card: &CardView) -> Row {
        let (mark, style) = state::mark(card);
        let frames = self.options.symbols.mark(mark);
        let frame =
            self.options.now.as_millisecond().unsigned_abs() / FRAME_TIME.as_millis() as u64;
        let gap =
            |wide: usize, used: usize| " ".repeat(wide.checked_sub(used).map_or(1, |n| n + 2));
        let owner = Some(card.owner.as_str()).filter(|owner| *owner != self.options.viewer);
        let id = format!("#{}", card.id);
        let facts: Vec<&str> = owner.into_iter().chain([&*card.agent, &id]).collect();
        Row {
            text: format!(
                "{} {}{}{}{}{}",
                paint(style, frames[frame as usize % frames.len()]),
                card.reference,
                gap(self.reference_width, card.reference.width()),
                card::state(card),
                gap(self.state_width, state_width(card)),
                one_line(&card.title),
            ),
            right: paint(DIM, facts.join(" ")),
        }
    }

    fn monitor(&self, monitor: &MonitorView) -> Row {
        let next = match (monitor.activity, monitor.next_run_at) {
            (Activity::Sleeping, Some(at)) if at <= self.options.now => "due".into(),
            (Activity::Sleeping, Some(at)) => format!("in {}", self.options.time_to(at)),
            (activity, _) => activity.to_string(),
        };
        let failure = monitor.last_run.iter().filter_map(|run| run.error.as_ref());
        let failure: String = failure
            .map(|why| paint(BAD, one_line(why)) + "  ")
            .collect();
        let every = duration(monitor.interval_ms);
        self.wait(
            format!("monitor {}", monitor.id),
            next,
            failure + &one_line(&monitor.description),
            format!("every {every}{}", self.expiry(monitor.expires_at)),
        )
    }

    fn watch(&self, watch: &WatchView) -> Row {
        // Prefer the target's state on the board: the daemon reports no change of the watching card
        // when only its target changes.
        let target = self.board.card(watch.target);
        let state = target.map(|card| card.state).or(watch.target_state);
        let name = target.map_or(format!("card {}", watch.target), |card| {
            card.reference.clone()
        });
        let next = match watch.fires_at {
            Some(at) => format!("in {}", self.options.time_to(at)),
            None => "armed".into(),
        };
        let description = paint(DIM, one_line(&watch.description));
        let what = format!("until {name} is {}  {description}", watch.until);
        let state = state.map_or("deleted".into(), |state| state.to_string());
        let right = format!("now {state}{}", self.expiry(watch.expires_at));
        self.wait(format!("watch {}", watch.id), next, what, right)
    }

    fn other_wait(&self, wait: &WaitView) -> Vec<Row> {
        let next = match wait.next_at {
            _ if wait.paused => "paused".into(),
            _ if wait.failing.is_some() => "failing".into(),
            Some(at) => format!("in {}", self.options.time_to(at)),
            None => "armed".into(),
        };
        let (mut what, mut status) = (one_line(&wait.description), one_line(&wait.status));
        // Where a pull request stands is shown also in a terminal with no room at the right edge.
        if wait.kind == PullRequest::VERB.kind && wait.failing.is_none() {
            what += &format!("  {}", paint(DIM, std::mem::take(&mut status)));
        }
        let row = self.wait(
            format!("{} {}", wait.kind, wait.id),
            next,
            what,
            status + &self.expiry(wait.expires_at),
        );
        let trouble = wait.failing.iter().map(|failing| {
            format!("{INDENT}{INDENT}{}", paint(BAD, one_line(&failing.trouble))).into()
        });
        [row].into_iter().chain(trouble).collect()
    }

    fn expiry(&self, at: Option<Timestamp>) -> String {
        let text = at.map(|at| format!(", expires in {}", self.options.time_to(at)));
        text.unwrap_or_default()
    }

    fn wait(&self, name: String, next: String, what: String, right: String) -> Row {
        let (name_width, next_width) = match self.options.width {
            MIN_WIDTH_FOR_ALIGNMENT.. => ("monitor 10".len(), "in 10m 00s".len()),
            _ => (0, 0),
        };
        let name = paint(DIM, format!("{name:name_width$}"));
        let next = paint(ACTIVE, format!("{next:next_width$}"));
        Row {
            text: format!("{INDENT}{name} {next}  {what}"),
            right: paint(DIM, right),
        }
    }

    fn actions(&self, watch: &ActionsView) -> Vec<Row> {
        let details = wait::actions_details(watch);
        let watches = self.board.cards.values().map(|one| one.armed.actions.len());
        let panel = rows::live(&details, watches.sum(), self.options.symbols);
        let width = self.options.width.saturating_sub(INDENT.len());
        let lines = framed(&panel, width.min(MAX_PANEL_WIDTH), self.options.now).into_iter();
        let mut lines: Vec<Row> = lines.map(|line| format!("{INDENT}{line}").into()).collect();
        lines[0].right = paint(DIM, &watch.watch_id);
        lines
    }
}

fn state_width(card: &CardView) -> usize {
    let state = card::state(card);
    anstream::adapter::strip_str(&state).map(str::len).sum()
}

fn one_line(text: &str) -> String {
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
    let background = card::background(card);
    notes.extend((!background.is_empty()).then(|| note(DIM, "background", &background)));
    let in_turn = card::counted([(status.events_in_turn(), "event")]);
    notes.extend((!in_turn.is_empty()).then(|| note(DIM, "woken by", &in_turn)));

    let queued = card::counted([
        (status.events_held(), "event"),
        (card.queued_messages, "message"),
    ]);
    let hold_reason = held.as_ref().map(|held| hold_reason(held, options));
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
fn hold_reason(held: &Held, options: DisplayOptions) -> String {
    let time = held.until.map(|until| options.time_to(until));
    match (held.reason.as_str(), time) {
        ("running", _) => "until its turn ends".into(),
        ("needs_person", _) => "until it is answered".into(),
        ("parked", _) => "until a message starts it again".into(),
        (_, Some(time)) => format!("for {time}: {}", held.message),
        (_, None) => format!("as {}", held.message),
    }
}
