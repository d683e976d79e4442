//! Tables, fields and times, for people to read.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::output::{DIM, paint};
use crate::model::text::clean_line;
use crate::model::time::format_duration;

/// A list for a pipe is laid out as for a terminal of this width.
pub const PRINTED_WIDTH: usize = 100;

/// The columns and rows of the terminal that stdout is.
pub fn terminal_size() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    (size.ws_col > 0 && size.ws_row > 0).then_some((size.ws_col.into(), size.ws_row.into()))
}

/// The columns that `cell` takes, without its colour codes.
pub fn width(cell: &str) -> usize {
    anstream::adapter::strip_str(cell)
        .map(UnicodeWidthStr::width)
        .sum()
}

/// Aligned columns under a heading. The last column is not padded, so long text belongs there.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [heading.map(|cell| paint(DIM, cell))]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| width(&row[column]))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, padded)| format!("{cell}{}", " ".repeat(padded - width(cell) + 2)));
        cells.collect::<String>().trim_end().to_owned()
    };
    lines(rows.iter().map(line))
}

/// Labels with their values beside them. A label whose value is empty is left out.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let pairs: Vec<_> = pairs
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect();
    let padded = pairs
        .iter()
        .map(|(label, _)| label.len())
        .max()
        .unwrap_or(0)
        + 2;
    let line = |(label, value): &(&str, String)| {
        paint(DIM, format!("{label:padded$}")) + &indent_rest(value, padded)
    };
    lines(pairs.iter().map(line))
}

/// `text` with all but its first line indented.
pub fn indent_rest(text: &str, indent: usize) -> String {
    let indented = |(number, line): (usize, &str)| match number {
        1.. if !line.is_empty() => " ".repeat(indent) + line,
        _ => line.to_owned(),
    };
    lines(text.lines().enumerate().map(indented))
}

pub fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().collect::<Vec<_>>().join("\n")
}

/// A path on one line and without control characters, since a file name can hold anything.
pub fn path(path: &Path) -> String {
    clean_line(&path.to_string_lossy())
}

pub fn duration(millis: u64) -> String {
    format_duration(Duration::from_millis(millis))
}

/// A time relative to now, such as `in 40s`, `3m ago` or `now`.
pub fn relative(time: Timestamp) -> String {
    let ahead = time.as_millisecond() - Timestamp::now().as_millisecond();
    match (ahead.unsigned_abs() + 500) / 1000 {
        0 => "now".into(),
        seconds if ahead > 0 => format!("in {}", rough(seconds)),
        seconds => format!("{} ago", rough(seconds)),
    }
}

/// A number of seconds in one unit, such as `40s` or `3m`.
pub fn rough(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}
