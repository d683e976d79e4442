//! Drawing the screen: a headline, the list or a page, and at the bottom the keys or a prompt.

use ansi_to_tui::IntoText;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Content, Dialog};
use super::board::Item;
use super::pages;
use super::rows::{DisplayOptions, Row, RowBuilder, summary};
use crate::cli::render::card;
use crate::cli::render::output::{ACTIVE, BAD, BOLD, DIM, NOTABLE, paint};
use crate::model::text::count;
use crate::sources::github::actions::view::symbols::{ASCII, Symbols};

const GUTTER: u16 = 1;
/// The room left of the list for the selection's mark.
const MARK_WIDTH: u16 = 2;
/// In a terminal with fewer rows than this, the rule above the keys is left out.
const MIN_HEIGHT_FOR_RULE: u16 = 10;
/// Right-aligned text ends at this column at most, so that it stays near its line in a wide
/// terminal.
const MAX_RIGHT_EDGE: u16 = 140;

pub fn draw(frame: &mut Frame, app: &mut App, options: DisplayOptions) {
    let screen = frame.area();
    let inner = Rect {
        x: GUTTER,
        width: screen.width.saturating_sub(2 * GUTTER),
        ..screen
    };
    let mut canvas = Canvas {
        frame,
        symbols: options.symbols,
    };
    let mut bottom: Vec<Row> = Vec::new();
    if let Some((style, notice)) = &app.notice {
        let lines = textwrap::wrap(notice, usize::from(inner.width)).into_iter();
        bottom.extend(lines.map(|line| paint(*style, line).into()));
    }
    bottom.push(last_line(app, inner.width.into()).into());

    let is_ruled = screen.height >= MIN_HEIGHT_FOR_RULE;
    let bottom_top = (screen.height).saturating_sub(bottom.len() as u16 + u16::from(is_ruled));
    let body = Rect {
        y: 1,
        height: bottom_top.saturating_sub(1),
        ..inner
    };
    app.height = body.height.into();
    let mut below = 0;
    match app.page {
        Some(_) => page(&mut canvas, body, app),
        None => below = list(&mut canvas, body, app, options),
    }
    if is_ruled {
        bottom.insert(
            0,
            rule(app, below, options.symbols, inner.width.into()).into(),
        );
    }
    let above = inner.rows().take(bottom_top.min(1).into());
    above.for_each(|row| canvas.write(row, &headline(app), false));
    for (row, content) in inner.rows().rev().zip(bottom.iter().rev()) {
        canvas.write(row, content, false);
    }
    if let (Dialog::Typing(prompt), Some(row)) = (&app.dialog, inner.rows().next_back()) {
        let label = (prompt.label().width() as u16 + 2).min(row.width / 3 * 2);
        canvas.input(skip_columns(row, label), &prompt.input);
    }
}

fn skip_columns(area: Rect, columns: u16) -> Rect {
    Rect {
        x: area.x + columns,
        width: area.width.saturating_sub(columns),
        ..area
    }
}

/// The rule above the last line. It shows a prompt's keys, since the prompt itself takes the last
/// line.
fn rule(app: &App, cards_below: usize, symbols: &Symbols, width: usize) -> String {
    let dash = symbols.border[4];
    let hint = match &app.dialog {
        Dialog::Typing(prompt) if prompt.is_sent => " sending ".into(),
        Dialog::Typing(_) => " Enter sends, Esc cancels ".into(),
        _ if cards_below > 0 => format!(" {} below ", count(cards_below, "more card")),
        _ => String::new(),
    };
    let rest = dash.repeat(width.saturating_sub(hint.len() + 1));
    paint(DIM, format!("{dash}{hint}{rest}"))
}

fn headline(app: &App) -> Row {
    let name = paint(ACTIVE.bold(), "stib top");
    let about = match (&app.page, app.card()) {
        _ if app.is_offline => paint(BAD, "the daemon is away; this is what it last said"),
        (Some(_), Some(card)) => card::headline(card),
        _ => summary(&app.board),
    };
    let card = app.card().filter(|_| app.page.is_some());
    Row {
        text: format!("{name}  {about}"),
        right: card.map(card::state).unwrap_or_default(),
        keeps_right: false,
    }
}

fn last_line(app: &App, width: usize) -> String {
    let content = app.page.as_ref().map(|page| &page.content);
    let keys_for_card = app.card().into_iter().flat_map(|card| {
        let has_branch = card.worktree.is_some();
        [
            (card.state.needs_person(), ("a", "answer")),
            (has_branch, ("d", "diff")),
            (has_branch && card.done, ("m", "merge")),
            (card.waits > 0, ("c", "cancel")),
        ]
    });
    let mut keys: Vec<(&str, &str)> = match (&app.dialog, content) {
        (Dialog::Typing(prompt), _) => return paint(NOTABLE.bold(), prompt.label() + ":"),
        (Dialog::Confirming(confirmation), _) => {
            return format!("{} y/n", paint(NOTABLE.bold(), &confirmation.question));
        }
        (_, Some(Content::Keys)) => vec![("Esc", "back")],
        (_, Some(Content::Log { .. })) => vec![("Esc", "back"), ("s", "send"), ("p", "park")],
        (_, Some(Content::Card(_))) => {
            vec![("Esc", "back"), ("l", "log"), ("s", "send"), ("o", "open")]
        }
        (_, None) if app.card().is_none() => vec![("q", "quit")],
        (_, None) => vec![
            ("q", "quit"),
            ("l", "log"),
            ("s", "send"),
            ("o", "open"),
            ("x", "remove"),
            ("p", "park"),
            ("Enter", "details"),
        ],
    };
    keys.splice(
        1..1,
        keys_for_card.filter_map(|(applies, key)| applies.then_some(key)),
    );
    // Keys are dropped from the end until the line fits, but the help key always stays.
    let help = ("?", "keys");
    let needed = |(key, what): &(&str, &str)| key.len() + what.len() + 3;
    while keys.iter().chain([&help]).map(needed).sum::<usize>() > width + 2 && keys.pop().is_some()
    {
    }
    let hint = |(key, what)| format!("{} {}", paint(BOLD, key), paint(DIM, what));
    let hints: Vec<String> = keys.into_iter().chain([help]).map(hint).collect();
    hints.join("  ")
}

fn page(canvas: &mut Canvas, area: Rect, app: &mut App) {
    let content = app.page.iter().map(|page| &page.content);
    let lines = content.flat_map(|content| pages::lines(app, content, area.width.into()));
    let lines: Vec<String> = lines.collect();
    let Some(page) = &mut app.page else { return };
    page.last_top = lines.len().saturating_sub(area.height.into());
    let top = page.top.unwrap_or(page.last_top).min(page.last_top);
    let mut shown: Vec<String> = lines.into_iter().skip(top).take(app.height).collect();
    // Say that more lines follow, so that nobody approves a request that they have seen only in
    // part.
    if let Some(last) = shown
        .last_mut()
        .filter(|_| top < page.last_top && app.height > 1)
    {
        *last = paint(NOTABLE, format!("+{} more lines", page.last_top - top + 1));
    }
    for (row, line) in area.rows().zip(shown) {
        canvas.write(row, &line.into(), false);
    }
}

/// Draws the list, and returns how many cards are below the screen.
fn list(canvas: &mut Canvas, area: Rect, app: &mut App, options: DisplayOptions) -> usize {
    let width = area.width.saturating_sub(MARK_WIDTH).into();
    let items = app.board.items(app.is_unfolded);
    let builder = RowBuilder::new(&app.board, &items, DisplayOptions { width, ..options });
    let selected =
        (items.iter()).position(|item| item.target().is_some() && item.target() == app.selected);
    let Some(selected) = selected else {
        if let Some(row) = area.rows().take(2).last() {
            canvas.write(row, &paint(DIM, card::NO_CARDS).into(), false);
        }
        return 0;
    };

    // The first item to show so that `last` still fits. Only the items near the screen are
    // rendered.
    let first_to_show = |last: usize| {
        let mut used = 0;
        let fitting = (0..=last).rev().take_while(|index| {
            used += builder.lines(items[*index]).len();
            used <= area.height.into()
        });
        fitting.last().unwrap_or(last)
    };
    // An item that cannot be selected, such as a heading, scrolls into view with its neighbour.
    let is_fixed = |index: &usize| {
        items
            .get(*index)
            .is_some_and(|item| item.target().is_none())
    };
    let above = selected.checked_sub(1).filter(is_fixed).unwrap_or(selected);
    let below = Some(selected + 1).filter(is_fixed).unwrap_or(selected);
    let first = (app
        .first_item
        .min(above)
        .min(first_to_show(items.len() - 1)))
    .max(first_to_show(below).min(selected));

    let lines = items
        .iter()
        .enumerate()
        .skip(first)
        .flat_map(|(index, item)| {
            let lines = builder.lines(*item).into_iter().enumerate();
            lines.map(move |(number, content)| (index, number, content))
        });
    let mut last = first;
    for (row, (index, number, content)) in area.rows().zip(lines) {
        last = index;
        if index == selected {
            let mark = if *options.symbols == ASCII {
                ">"
            } else {
                "┃"
            };
            canvas.write(row, &paint(ACTIVE.bold(), mark).into(), false);
        }
        let indent = match items[index] {
            Item::Column(..) => 0,
            _ => MARK_WIDTH,
        };
        canvas.write(
            skip_columns(row, indent),
            &content,
            index == selected && number == 0,
        );
    }
    app.first_item = first;
    let below = items[last + 1..].iter();
    below.filter_map(|item| item.card()).count()
}

struct Canvas<'a, 'b> {
    frame: &'a mut Frame<'b>,
    symbols: &'static Symbols,
}

impl Canvas<'_, '_> {
    fn line(&self, painted: &str) -> Line<'static> {
        let text = self
            .symbols
            .legible(painted)
            .into_text()
            .unwrap_or_default();
        text.into_iter().next().unwrap_or_default()
    }

    /// Draws one row. If it does not fit, the right-aligned text is dropped first, unless the row
    /// keeps it, and then the end of the main text is cut.
    fn write(&mut self, row: Rect, content: &Row, is_bold: bool) {
        let (text, right) = (self.line(&content.text), self.line(&content.right));
        let text = if is_bold { text.bold() } else { text };
        let (mut room, ellipsis) = (usize::from(row.width), self.symbols.ellipsis);
        let buffer = self.frame.buffer_mut();
        let needed = if content.keeps_right { 0 } else { text.width() };
        if needed + 2 + right.width() <= room {
            let edge =
                (needed + 2 + right.width()).max(MAX_RIGHT_EDGE.saturating_sub(row.x).into());
            let start = edge.min(room) - right.width();
            buffer.set_line(row.x + start as u16, row.y, &right, right.width() as u16);
            room = start.saturating_sub(2);
        }
        if text.width() <= room {
            buffer.set_line(row.x, row.y, &text, row.width);
        } else if let Some(kept) = room.checked_sub(ellipsis.width()) {
            let (end, _) = buffer.set_line(row.x, row.y, &text, kept as u16);
            buffer.set_line(end, row.y, &Line::from(ellipsis), row.right() - end);
        }
    }

    fn input(&mut self, row: Rect, input: &Input) {
        let shown = |character| match character {
            '\n' | '\t' => ' ',
            _ => character,
        };
        let value: String = input.value().chars().map(shown).collect();
        let Some(room) = usize::from(row.width).checked_sub(1) else {
            return;
        };
        // Show as much of the text before the cursor as keeps the cursor on the screen.
        let cursor = value.char_indices().nth(input.cursor());
        let cursor = cursor.map_or(value.len(), |(at, _)| at);
        let starts = value[..cursor].char_indices().rev().map(|(at, _)| at);
        let start = starts
            .take_while(|at| value[*at..cursor].width() <= room)
            .last();
        let start = start.unwrap_or(cursor);
        self.frame.render_widget(ratatui::widgets::Clear, row);
        self.frame.render_widget(&value[start..], row);
        let column = value[start..cursor].width() as u16;
        self.frame.set_cursor_position((row.x + column, row.y));
    }
}
