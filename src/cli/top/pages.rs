//! The pages that are shown instead of the list (keys, card details and log), wrapped to the
//! terminal's width.

use std::borrow::Cow;

use textwrap::Options;

use super::app::{App, Content, Dialog};
use crate::api::by_kind::MonitorView;
use crate::api::waits::WaitView;
use crate::cli::render::layout::{fields, relative};
use crate::cli::render::output::{BOLD, DIM, paint};
use crate::cli::render::wait::result;
use crate::cli::render::{card, log, request};

/// A margin is dropped if it would leave fewer columns than this for the text.
const MIN_TEXT_WIDTH: usize = 30;

const KEYS: [(&str, &str); 17] = [
    ("Up Down k j", "select a card or a wait, or scroll"),
    ("PgUp PgDn", "the same, by a screen"),
    ("Home End g G", "go to the start or the end"),
    ("Enter", "show all about the card"),
    ("l", "read its log, and follow it"),
    ("a", "answer what it asks"),
    ("s", "send it a message"),
    ("d", "show all that it has changed"),
    ("m", "merge its branch"),
    ("o", "open it in its agent's own terminal UI"),
    (
        "c",
        "cancel the wait, or the card's waits, or else its turn",
    ),
    ("p", "stop its turn and park it"),
    ("x", "remove the wait, or trash the card"),
    ("f", "show or fold older cards that are done"),
    ("Esc", "go back"),
    ("Ctrl-L", "draw the screen again, and count lines again"),
    ("q Ctrl-C", "quit; agents and waits go on"),
];

pub fn lines(app: &App, content: &Content, width: usize) -> Vec<String> {
    let card = app.card();
    if let (Some(card), Dialog::Typing(prompt)) = (card, &app.dialog)
        && let Some(asked) = &prompt.request
    {
        let heading = paint(BOLD, format!("{} asks", card.reference));
        let heading = ["".into(), heading, "".into()];
        let rule = request::rule(asked).map(|rule| wrap(["", &rule].into_iter(), 0, width));
        let text = request::wrapped(&asked.text, width);
        return [heading.into(), text, rule.unwrap_or_default()].concat();
    }
    match (content, card) {
        (Content::Keys, _) => block(&fields(KEYS.map(|(key, what)| (key, what.into()))), width),
        (Content::Log { lines, .. }, _) if lines.is_empty() => {
            vec![paint(DIM, "nothing has been said yet")]
        }
        (Content::Log { lines, .. }, _) => {
            wrap(lines.iter().map(String::as_str), log::MARGIN, width)
        }
        (Content::Card(_), Some(card)) => {
            // The headline is at the top of the screen already.
            let details = card::details(card);
            let details = details.split_once('\n').unwrap_or_default().1;
            let waits = app
                .board
                .cards
                .get(&card.id)
                .into_iter()
                .flat_map(|status| {
                    let monitors = status.armed.monitors.iter().map(monitor);
                    monitors.chain(status.armed.others.iter().map(other_wait))
                });
            let parts = [details.to_owned()].into_iter().chain(waits);
            parts.flat_map(|part| block(&part, width)).collect()
        }
        (Content::Card(_), None) => vec![paint(DIM, "this card has left the board")],
    }
}

/// A monitor's details that the list has no room for, above all its command.
fn monitor(monitor: &MonitorView) -> String {
    let last_run = monitor.last_run.as_ref();
    let last_run = last_run.map(|run| format!("{}, {}", result(run), relative(run.started_at)));
    fields([
        (
            &*format!("monitor {}", monitor.id),
            monitor.description.clone(),
        ),
        ("command", monitor.command.clone()),
        ("last run", last_run.unwrap_or_default()),
    ])
}

fn other_wait(wait: &WaitView) -> String {
    let failing = wait.failing.as_ref().map(|failing| failing.trouble.clone());
    fields([
        (
            &*format!("{} {}", wait.kind, wait.id),
            wait.description.clone(),
        ),
        ("wakes it", wait.condition.clone()),
        ("last saw", wait.status.clone()),
        ("failing", failing.unwrap_or_default()),
    ])
}

/// An empty line and then `fields`, with long values wrapped beside their labels.
fn block(fields: &str, width: usize) -> Vec<String> {
    let plain = anstream::adapter::strip_str(fields).to_string();
    let label = plain.find("  ").unwrap_or(0);
    let margin = plain.len() - plain[label..].trim_start().len();
    wrap([""].into_iter().chain(fields.lines()), margin, width)
}

/// Wraps lines to `width`, and indents their continuations to `margin`.
fn wrap<'a>(lines: impl Iterator<Item = &'a str>, margin: usize, width: usize) -> Vec<String> {
    let indent = " ".repeat(margin);
    let (kept, dropped) = match width >= margin + MIN_TEXT_WIDTH {
        true => (indent.as_str(), ""),
        false => ("", indent.as_str()),
    };
    let options = Options::new(width.max(1)).subsequent_indent(kept);
    let lines = lines.map(|line| line.strip_prefix(dropped).unwrap_or(line));
    let wrapped = lines.flat_map(|line| textwrap::wrap(line, &options));
    wrapped.map(Cow::into_owned).collect()
}
