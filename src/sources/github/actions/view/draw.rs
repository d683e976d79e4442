//! Draws panels as lines for a terminal of a given width, at a given time.

use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::{Panel, Row, Tone};

pub const FRAME_TIME: Duration = Duration::from_millis(125);
const MIN_WIDTH: usize = 16;
/// With fewer columns than this, a row's clock or detail would leave too little room for its name.
const MIN_NAME_WIDTH: usize = 8;

/// The panel in a frame, each line exactly `width` columns wide.
pub fn framed(panel: &Panel, width: usize, now: Timestamp) -> Vec<String> {
    let width = width.max(MIN_WIDTH);
    let [top_left, top_right, bottom_left, bottom_right, dash, bar] = panel.symbols.border;
    let border = |text: &str| paint(style(panel.tone), text);
    let edge = |left: &str, label: &str, label_style: Style, right: &str| {
        let label = match fit(label, width - 6, panel.symbols.ellipsis) {
            label if label.is_empty() => label,
            label => format!(" {label} "),
        };
        let rest = dash.repeat(width - 3 - label.width());
        border(&format!("{left}{dash}"))
            + &paint(label_style, &label)
            + &border(&format!("{rest}{right}"))
    };
    let mut lines = vec![edge(top_left, &panel.title, Style::new().bold(), top_right)];
    let rows = panel
        .rows
        .iter()
        .map(|row| line(row, width - 4, panel.symbols.ellipsis, now));
    lines.extend(rows.map(|row| format!("{0} {row} {0}", border(bar))));
    lines.push(edge(bottom_left, &panel.footer, Style::new(), bottom_right));
    lines
}

/// Draws one row, exactly `width` columns wide.
fn line(row: &Row, width: usize, ellipsis: &str, now: Timestamp) -> String {
    let frame = now.as_millisecond().unsigned_abs() / FRAME_TIME.as_millis() as u64;
    let mark = row.mark.get(frame as usize % row.mark.len().max(1));
    let prefix = "  ".repeat(row.depth) + &mark.map(|mark| format!("{mark} ")).unwrap_or_default();
    let room = width.saturating_sub(prefix.width());
    let elapsed = row
        .took_ms
        .or(row.since_ms.map(|since| now.as_millisecond() - since));
    let clock = elapsed
        .map(clock)
        .filter(|clock| room >= clock.len() + MIN_NAME_WIDTH)
        .unwrap_or_default();
    let room = room - clock.len();
    let text = fit(&row.text, room, ellipsis);
    let detail = match room - text.width() {
        left @ MIN_NAME_WIDTH.. if !row.detail.is_empty() => {
            fit(&format!("  {}", row.detail), left, ellipsis)
        }
        _ => String::new(),
    };
    let gap = " ".repeat(room - text.width() - detail.width());
    let text_style = match mark {
        None => style(row.tone),
        Some(_) if row.is_heading => Style::new().bold(),
        Some(_) => Style::new(),
    };
    paint(style(row.tone), &prefix)
        + &paint(text_style, &text)
        + &paint(style(Tone::Dim), &format!("{detail}{gap}{clock}"))
}

/// Formats an elapsed time, with a space before it.
pub fn clock(millis: i64) -> String {
    match millis.max(0) / 1000 {
        seconds @ ..60 => format!(" {seconds}s"),
        seconds @ ..3600 => format!(" {}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!(" {}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// At most `width` columns of `text`.
pub fn fit(text: &str, width: usize, ellipsis: &str) -> String {
    if text.width() <= width {
        return text.into();
    }
    let shortened = text
        .char_indices()
        .map(|(end, _)| format!("{}{ellipsis}", &text[..end]));
    shortened
        .take_while(|text| text.width() <= width)
        .last()
        .unwrap_or_default()
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Dim => Style::new().dimmed(),
        Tone::Active => AnsiColor::Cyan.on_default(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Notable => AnsiColor::Yellow.on_default(),
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}
