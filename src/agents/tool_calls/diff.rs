//! Unified diffs of the files that an agent changes.

use std::time::Duration;

use similar::TextDiff;

/// After this long a diff is finished roughly, so that it is longer than it need be but still true.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
const NO_FILE: &str = "/dev/null";

/// A heading, and the diff from `old` to `new`. `None` stands for a file that does not exist.
pub fn of_file(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    let changes = compare(old.unwrap_or_default(), new.unwrap_or_default());
    let hunks = changes.unified_diff().to_string();
    with_heading(old.map(|_| path), new.map(|_| path), &hunks)
}

/// The diff of a file whose old text is not known.
pub fn of_replaced_file(path: &str, new: &str) -> String {
    with_heading(
        Some(path),
        Some(path),
        &hunk("in place of the whole file", "", new),
    )
}

/// Puts a heading and the two paths before `hunks`. `None` stands for a file that does not exist.
pub fn with_heading(from: Option<&str>, to: Option<&str>, hunks: &str) -> String {
    let (old, new) = (from.unwrap_or(NO_FILE), to.unwrap_or(NO_FILE));
    let heading = match (from, to) {
        (None, _) => format!("Create {new}"),
        (_, None) => format!("Delete {old}"),
        _ if old != new => format!("Move {old} to {new}"),
        _ => format!("Edit {old}"),
    };
    let diff = format!("{heading}\n--- {old}\n+++ {new}\n{hunks}");
    diff.trim_end_matches('\n').into()
}

/// A hunk for a part of a file whose line numbers are not known. `place` stands for them.
pub fn hunk(place: &str, old: &str, new: &str) -> String {
    let changes = compare(old, new);
    let lines = changes.iter_all_changes();
    let lines: String = lines.map(|line| format!("{}{line}", line.tag())).collect();
    format!("@@ {place} @@\n{lines}")
}

fn compare<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, 'a, str> {
    TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old, new)
}
