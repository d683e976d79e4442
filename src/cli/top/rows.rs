//! What each entry of the list says.

use std::path::Path;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::board::{Board, Item, Standing};
use crate::api::replies::{ActionsView, Activity, CardView, Held, MonitorView, WatchView};
use crate::cli::render::layout::{duration, path};
use crate::cli::render::output::{ACTIVE, BAD, BOLD, DIM, GOOD, NOTABLE, paint};
use crate::cli::render::{card, wait};
use crate::model::card::State;
use crate::model::text::{count, shorten};
use crate::sources::github::actions::runs::State as Mark;
use crate::sources::github::actions::view::draw::{FRAME_TIME, clock, framed};
use crate::sources::github::actions::view::rows;
use crate::sources::github::actions::view::symbols::Symbols;

const INDENT: &str = "    ";
const WIDEST_PANEL: usize = 76;
/// In a narrower terminal, nothing is padded to line up.
const ALIGNED_FROM: usize = 60;
/// More of a text than any terminal has room for.
const LINE_CHARS: usize = 400;
const DAY_MILLIS: i64 = 86_400_000;

/// One line, in the colours of `paint`.
#[derive(Debug, Default)]
pub struct Words {
    pub text: String,
    /// Stands at the right edge, if there is room.
    pub aside: String,
}

impl From<String> for Words {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Look<'a> {
    /// Whose cards need not name their owner.
    pub viewer: &'a str,
    pub home: Option<&'a Path>,
    pub symbols: &'static Symbols,
    pub width: usize,
    /// For spinners, countdowns and the clocks of CI jobs.
    pub now: Timestamp,
}

impl Look<'_> {
    fn folder(&self, folder: &Path) -> String {
        match self.home.and_then(|home| folder.strip_prefix(home).ok()) {
            Some(within) => path(&Path::new("~").join(within)),
            None => path(folder),
        }
    }

    /// Such as `4m 05s`, and never less than a second.
    fn time_to(&self, at: Timestamp) -> String {
        let millis = (at.as_millisecond() - self.now.as_millisecond()).max(1) + 999;
        match millis / DAY_MILLIS {
            days @ 2.. => format!("{days}d"),
            _ => clock(millis).trim_start().into(),
        }
    }
}

/// The headline: what needs a person, and then what is going on.
pub fn tally(board: &Board) -> String {
    let sum = |of: fn(&CardView) -> usize| board.cards.values().map(|one| of(&one.card)).sum();
    let asking: usize = sum(|card| card.state.needs_person().into());
    let running: usize = sum(|card| (card.state == State::Running).into());
    let parked: usize = sum(|card| card.parked.is_some().into());
    let failed: usize = sum(|card| (card.state == State::Error && card.parked.is_none()).into());
    let waits = sum(|card| card.waits);
    let events = board.cards.values().map(Standing::events_held).sum();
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
    parts.map(|(_, words)| words).collect::<Vec<_>>().join(", ")
}

pub struct Writer<'a> {
    board: &'a Board,
    look: Look<'a>,
    reference_width: usize,
    state_width: usize,
}

impl<'a> Writer<'a> {
    pub fn new(board: &'a Board, look: Look<'a>) -> Self {
        let widest = |of: fn(&CardView) -> usize| {
            let widths = board.cards.values().map(|standing| of(&standing.card));
            widths.max().filter(|_| look.width >= ALIGNED_FROM)
        };
        Self {
            board,
            look,
            reference_width: widest(|card| card.reference.width()).unwrap_or(0),
            state_width: widest(state_width).unwrap_or(0),
        }
    }

    pub fn lines(&self, item: Item) -> Vec<Words> {
        match item {
            Item::Column(project, column, cards) => {
                let name = paint(BOLD, format!("{} / {}", project.key, column.name));
                let kind = if column.active { "" } else { ", passive" };
                let facts = paint(DIM, count(cards, "card") + kind);
                let heading = Words {
                    text: format!("{name}  {facts}"),
                    aside: paint(DIM, self.look.folder(&project.path)),
                };
                vec![Words::default(), heading]
            }
            Item::Card(standing) => {
                let notes = notes(standing, self.look).into_iter();
                let notes = notes.map(|note| format!("{INDENT}{note}").into());
                [self.card(&standing.card)]
                    .into_iter()
                    .chain(notes)
                    .collect()
            }
            Item::Monitor(monitor) => vec![self.monitor(monitor)],
            Item::Watch(watch) => vec![self.watch(watch)],
            Item::Actions(watch) => self.actions(watch),
            Item::Fold(cards) => {
                vec![paint(DIM, format!("+{cards} more done; f shows them")).into()]
            }
        }
    }

    fn card(&self, card: &CardView) -> Words {
        let (mark, style) = match card.state {
            State::Running => (Mark::Running, ACTIVE),
            state if state.needs_person() => (Mark::Gated, NOTABLE),
            _ if card.parked.is_some() => (Mark::Cancelled, NOTABLE),
            State::Error => (Mark::Failed, BAD),
            State::Success if card.done => (Mark::Passed, GOOD),
            _ if card.done => (Mark::Skipped, DIM),
            _ => (Mark::Queued, ACTIVE),
        };
        let frames = self.look.symbols.mark(mark);
        let frame = self.look.now.as_millisecond().unsigned_abs() / FRAME_TIME.as_millis() as u64;
        let gap =
            |wide: usize, used: usize| " ".repeat(wide.checked_sub(used).map_or(1, |n| n + 2));
        let owner = Some(card.owner.as_str()).filter(|owner| *owner != self.look.viewer);
        let id = format!("#{}", card.id);
        let facts: Vec<&str> = owner.into_iter().chain([&*card.agent, &id]).collect();
        Words {
            text: format!(
                "{} {}{}{}{}{}",
                paint(style, frames[frame as usize % frames.len()]),
                card.reference,
                gap(self.reference_width, card.reference.width()),
                card::state(card),
                gap(self.state_width, state_width(card)),
                line(&card.title),
            ),
            aside: paint(DIM, facts.join(" ")),
        }
    }

    fn monitor(&self, monitor: &MonitorView) -> Words {
        let next = match (monitor.activity, monitor.next_run_at) {
            (Activity::Sleeping, Some(at)) if at <= self.look.now => "due".into(),
            (Activity::Sleeping, Some(at)) => format!("in {}", self.look.time_to(at)),
            (activity, _) => activity.to_string(),
        };
        let failure = monitor.last_run.iter().filter_map(|run| run.error.as_ref());
        let failure: String = failure.map(|why| paint(BAD, line(why)) + "  ").collect();
        let every = duration(monitor.interval_ms);
        self.wait(
            format!("monitor {}", monitor.id),
            next,
            failure + &line(&monitor.description),
            format!("every {every}{}", self.expiry(monitor.expires_at)),
        )
    }

    fn watch(&self, watch: &WatchView) -> Words {
        // A watcher is not announced when only its target changes.
        let target = self.board.card(watch.target);
        let state = target.map(|card| card.state).or(watch.target_state);
        let name = target.map_or(format!("card {}", watch.target), |card| {
            card.reference.clone()
        });
        let next = match watch.fires_at {
            Some(at) => format!("in {}", self.look.time_to(at)),
            None => "armed".into(),
        };
        let description = paint(DIM, line(&watch.description));
        let what = format!("until {name} is {}  {description}", watch.until);
        let state = state.map_or("deleted".into(), |state| state.to_string());
        let aside = format!("now {state}{}", self.expiry(watch.expires_at));
        self.wait(format!("watch {}", watch.id), next, what, aside)
    }

    fn expiry(&self, at: Option<Timestamp>) -> String {
        let words = at.map(|at| format!(", expires in {}", self.look.time_to(at)));
        words.unwrap_or_default()
    }

    fn wait(&self, name: String, next: String, what: String, aside: String) -> Words {
        let (name_width, next_width) = match self.look.width {
            ALIGNED_FROM.. => ("monitor 10".len(), "in 10m 00s".len()),
            _ => (0, 0),
        };
        let name = paint(DIM, format!("{name:name_width$}"));
        let next = paint(ACTIVE, format!("{next:next_width$}"));
        Words {
            text: format!("{INDENT}{name} {next}  {what}"),
            aside: paint(DIM, aside),
        }
    }

    fn actions(&self, watch: &ActionsView) -> Vec<Words> {
        let details = wait::actions_details(watch);
        let watches = self.board.cards.values().map(|one| one.armed.actions.len());
        let panel = rows::live(&details, watches.sum(), self.look.symbols);
        let width = self.look.width.saturating_sub(INDENT.len());
        let lines = framed(&panel, width.min(WIDEST_PANEL), self.look.now).into_iter();
        let mut lines: Vec<Words> = lines.map(|line| format!("{INDENT}{line}").into()).collect();
        lines[0].aside = paint(DIM, &watch.watch_id);
        lines
    }
}

fn state_width(card: &CardView) -> usize {
    let state = card::state(card);
    anstream::adapter::strip_str(&state).map(str::len).sum()
}

fn line(text: &str) -> String {
    shorten(text, LINE_CHARS)
}

/// What a card asks, why it failed, what it still does, and what waits to reach it.
fn notes(standing: &Standing, look: Look) -> Vec<String> {
    let Standing { card, held, .. } = standing;
    let note = |style, label: &str, text: &str| format!("{} {}", paint(style, label), line(text));
    let mut notes = Vec::new();
    // A script has no request, and asks in its reply.
    let asked = card.request.as_ref().map(|request| &request.text);
    let reply =
        Some(&card.last_reply).filter(|reply| card.state.needs_person() && !reply.is_empty());
    notes.extend(asked.or(reply).map(|text| note(NOTABLE, "asks", text)));
    notes.extend(card.error.iter().map(|error| note(BAD, "error", error)));
    let background = card::background(card);
    notes.extend((!background.is_empty()).then(|| note(DIM, "background", &background)));
    let carried = card::counted([(standing.events_in_turn(), "event")]);
    notes.extend((!carried.is_empty()).then(|| note(DIM, "woken by", &carried)));

    let queued = card::counted([
        (standing.events_held(), "event"),
        (card.queued_messages, "message"),
    ]);
    let hold = held.as_ref().map(|held| hold(held, look));
    match (queued.is_empty(), hold) {
        (false, Some(hold)) => notes.push(note(NOTABLE, &format!("{queued} held"), &hold)),
        (false, None) => notes.push(paint(NOTABLE, format!("{queued} queued"))),
        (true, Some(hold)) if card.state.waits_for_stib() => {
            notes.push(note(NOTABLE, "held", &hold))
        }
        (true, _) => {}
    }
    notes
}

/// Goes on from "held". Where the daemon's words name a verb for which there is a key, these do not.
fn hold(held: &Held, look: Look) -> String {
    let time = held.until.map(|until| look.time_to(until));
    match (held.reason.as_str(), time) {
        ("running", _) => "until its turn ends".into(),
        ("needs_person", _) => "until it is answered".into(),
        ("parked", _) => "until a message starts it again".into(),
        (_, Some(time)) => format!("for {time}: {}", held.message),
        (_, None) => format!("as {}", held.message),
    }
}
