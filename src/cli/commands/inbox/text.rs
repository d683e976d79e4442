//! The inbox as text that fits the terminal.

use std::borrow::Cow;

use jiff::Timestamp;

use super::groups::{Entry, Group, Inbox};
use crate::api::replies::CardView;
use crate::cli::render::card::NO_CARDS;
use crate::cli::render::facts::{FactColumns, Facts};
use crate::cli::render::layout::{lines, relative, width};
use crate::cli::render::output::{ACTIVE, BOLD, DIM, NOTABLE, paint};
use crate::cli::render::tree::{Node, branch};
use crate::cli::render::{request, state};
use crate::model::text::{clean, count, shorten};
use crate::sources::github::actions::view::draw::fit;
use crate::sources::github::actions::view::symbols::Symbols;

/// The figures end at this column at most, so that they stay near the title in a wide terminal.
const MAX_RIGHT_EDGE: usize = 110;
/// With less room than this for a title, the figures get a line of their own.
const MIN_TITLE_WIDTH: usize = 16;
/// A group shows at least this many cards, however few rows the terminal has.
const MIN_CARDS_SHOWN: usize = 3;
/// The rows that the shell's prompt takes.
const PROMPT_ROWS: usize = 1;
/// How many lines are shown of a request that is too long to show whole.
const REQUEST_START_LINES: usize = 4;

pub struct Page {
    pub columns: usize,
    /// `None` if the text may be of any length.
    pub rows: Option<usize>,
    pub symbols: &'static Symbols,
    pub now: Timestamp,
}

/// A group, with the lines of each of its cards.
type Section = (Group, Vec<Vec<String>>);

/// The widths that all cards share.
struct Columns {
    id: usize,
    /// Zero if all cards are in one project, which then goes unnamed.
    project: usize,
    facts: FactColumns,
}

impl Page {
    pub fn text(&self, inbox: &Inbox) -> String {
        let columns = self.columns_for(inbox);
        let card = |node: &Node| self.card(&inbox.entries[&node.card.id], node.depth, &columns);
        let section = |group| (group, inbox.listed(group).iter().map(card).collect());
        let mut sections: Vec<Section> = Group::ALL.map(section).into();
        sections.retain(|(_, cards)| !cards.is_empty());
        let footer = footer(inbox);

        let room = (self.rows).map_or(usize::MAX, |rows| rows.saturating_sub(PROMPT_ROWS));
        let with_at_most = |cards| join(&sections, &footer, cards);
        let largest = sections.iter().map(|(_, cards)| cards.len()).max();
        let mut tried = (MIN_CARDS_SHOWN..=largest.unwrap_or(0).min(room)).rev();
        let fitting = tried.find(|cards| with_at_most(*cards).len() <= room);
        let mut text = with_at_most(fitting.unwrap_or(MIN_CARDS_SHOWN));
        // The first group has scrolled off the screen, and it is the one that must not be missed.
        if let Some((Group::NeedsAnswer, asking)) = sections.first().filter(|_| text.len() > room) {
            let reminder = format!("Scroll up for {} to answer.", count(asking.len(), "card"));
            text.extend(["".into(), paint(NOTABLE.bold(), reminder).into()]);
        }
        lines(text.into_iter().map(String::from))
    }

    fn columns_for(&self, inbox: &Inbox) -> Columns {
        let cards = || inbox.entries.values().map(|entry| entry.card);
        let first = cards().next().map(|card| &card.project);
        let has_several = cards().any(|card| Some(&card.project) != first);
        let project = cards().map(|card| card.project.len()).max();
        Columns {
            id: cards()
                .next_back()
                .map_or(0, |card| card.id.to_string().len()),
            project: project.filter(|_| has_several).unwrap_or(0),
            facts: FactColumns::of(inbox.entries.values().map(|entry| self.facts(entry))),
        }
    }

    fn facts(&self, entry: &Entry) -> Facts {
        Facts::new(entry.card, entry.lines, self.now)
    }

    fn card(&self, entry: &Entry, depth: usize, columns: &Columns) -> Vec<String> {
        let card = entry.card;
        let (mark, style) = state::mark(card);
        let start = format!(
            "{}{} {}  ",
            branch(depth, self.symbols),
            paint(style, self.symbols.mark(mark)[0]),
            paint(BOLD, format!("{:1$}", card.id.to_string(), columns.id)),
        );
        let mut figures = columns.facts.line(&self.facts(entry));
        if columns.project > 0 {
            figures += &paint(DIM, format!("  {:>1$}", card.project, columns.project));
        }
        let room = self.columns.saturating_sub(width(&start));
        let beside =
            (self.columns.min(MAX_RIGHT_EDGE)).saturating_sub(width(&start) + width(&figures) + 2);
        let mut details = Vec::new();
        let heading = if beside >= MIN_TITLE_WIDTH {
            let title = self.one_line(&card.title, beside);
            let gap = " ".repeat(beside.saturating_sub(width(&title)) + 2);
            format!("{start}{title}{gap}{figures}")
        } else {
            details.push(figures.trim_start().to_owned());
            format!("{start}{}", self.one_line(&card.title, room))
        };
        details.push(self.state_line(card, depth, room));
        details.extend(self.request(card, room));
        details.extend(commands(entry, room));
        let margin = " ".repeat(width(&start));
        let details = details.into_iter().map(|line| format!("{margin}{line}"));
        [heading].into_iter().chain(details).collect()
    }

    /// The state, and then the first that the card has of: an error, a time to go on, a reply and a
    /// wait's description.
    fn state_line(&self, card: &CardView, depth: usize, room: usize) -> String {
        let lead = card.lead.filter(|_| depth == 0);
        let lead = lead.map(|lead| format!(" (started by card {lead})"));
        let words = state::words(card) + &lead.unwrap_or_default();
        let words = paint(state::mark(card).1, self.one_line(&words, room));
        let waits = card.waiting_for.iter().map(|wait| &wait.description);
        let resumes = card.resumes_at.map(|at| format!("starts {}", relative(at)));
        let mut said = card
            .error
            .iter()
            .chain(&resumes)
            .chain([&card.last_reply])
            .chain(waits);
        let said = said.find(|text| card.request.is_none() && !text.is_empty());
        match said.map(|text| self.one_line(text, room.saturating_sub(width(&words) + 2))) {
            Some(said) if !said.is_empty() => format!("{words}: {said}"),
            _ => words,
        }
    }

    /// The request behind a bar, so that none of its lines can pass for one of Stib's commands.
    fn request(&self, card: &CardView, room: usize) -> Vec<String> {
        let Some(asked) = &card.request else {
            return Vec::new();
        };
        let room = room.saturating_sub(2);
        let wrap = |text: &str| request::wrapped(&self.symbols.legible(&clean(text)), room);
        let mut shown = wrap(&asked.text);
        if request::is_short(asked) {
            let rule = request::rule(asked).map(|rule| wrap(&rule));
            shown.extend(rule.iter().flatten().map(|line| paint(DIM, line)));
        } else if shown.len() > REQUEST_START_LINES {
            let more = shown.drain(REQUEST_START_LINES..).len();
            shown.push(paint(NOTABLE, format!("+{}", count(more, "more line"))));
        }
        let bar = paint(DIM, self.symbols.border[5]);
        shown.iter().map(|line| format!("{bar} {line}")).collect()
    }

    fn one_line(&self, text: &str, room: usize) -> String {
        let line = self.symbols.legible(&shorten(text, self.columns + 1));
        fit(&line, room, self.symbols.ellipsis)
    }
}

/// The card's commands, in as few lines as `room` allows. No command is cut or broken.
fn commands(entry: &Entry, room: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), paint(ACTIVE.bold(), &entry.next));
    for command in &entry.alternatives {
        let other = format!("{}  {}", paint(DIM, "or"), paint(ACTIVE, command));
        match width(&line) + 2 + width(&other) <= room {
            true => line += &format!("  {other}"),
            false => lines.push(std::mem::replace(&mut line, other)),
        }
    }
    lines.push(line);
    lines
}

/// The lines of the whole text, with at most `most` cards in each group but the first.
fn join<'a>(sections: &'a [Section], footer: &'a [String], most: usize) -> Vec<Cow<'a, str>> {
    let mut text: Vec<Cow<str>> = Vec::new();
    for (group, cards) in sections {
        let (name, most) = match group {
            Group::NeedsAnswer => ("Needs an answer", usize::MAX),
            Group::Failed => ("Failed or parked", most),
            Group::Finished => ("Finished", most),
            Group::Working => ("At work", most),
        };
        text.push(paint(BOLD.underline(), name).into());
        text.extend(cards.iter().take(most).flatten().map(Cow::from));
        if cards.len() > most {
            text.push(left_out(&format!("+{} more", cards.len() - most), "inbox --all").into());
        }
        text.push("".into());
    }
    text.extend(footer.iter().map(Cow::from));
    text.pop_if(|last| last.is_empty());
    text
}

fn footer(inbox: &Inbox) -> Vec<String> {
    let mut lines = Vec::new();
    if inbox.entries.is_empty() {
        lines.push(match inbox.older + inbox.not_started {
            0 => format!(
                "{NO_CARDS}\n`stib demo` shows how Stib works, and `stib --help` lists its verbs"
            ),
            _ => "nothing needs you, and nothing is at work".into(),
        });
    }
    if inbox.older > 0 {
        let older = count(inbox.older, "older finished card");
        lines.push(left_out(&older, "inbox --all"));
    }
    if inbox.not_started > 0 {
        let drafts = count(inbox.not_started, "card") + " not started";
        lines.push(left_out(&drafts, "cards list"));
    }
    lines
}

fn left_out(what: &str, verb: &str) -> String {
    let command = paint(ACTIVE, format!("stib {verb}"));
    format!("{} {command}", paint(DIM, format!("{what}:")))
}
