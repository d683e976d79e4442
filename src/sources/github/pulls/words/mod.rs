//! A watch's news as text. A text's first line is Stib's own, and has nothing from GitHub but logins
//! and hashes. The other lines are data, and are marked as such when they are delivered.

pub mod events;
pub mod failures;
pub mod notices;
pub mod remarks;
pub mod status;

use super::rules::feedback::MARK;

/// The start of a commit's hash.
fn short(sha: &str) -> String {
    sha.chars().take(7).collect()
}

pub fn mark_reminder() -> String {
    format!("End each reply that you post on GitHub with {MARK}")
}

/// The bytes that `lines` take once they are delivered, each with a mark in front.
pub fn size(lines: &[String]) -> usize {
    lines.iter().map(|line| line.len() + 3).sum()
}

fn indented(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(|line| format!("    {line}").trim_end().to_owned())
}
