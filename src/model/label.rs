//! Titles, names and descriptions that a caller gives.

use super::limits::LABEL_CHARS;
use super::refusal::Refusal;
use super::text::shorten;

/// A title or description on one line: the `given` one, or else the start of `otherwise`.
pub fn label(what: &'static str, given: Option<&str>, otherwise: &str) -> Result<String, Refusal> {
    let line = shorten(given.unwrap_or_default(), usize::MAX);
    match line.chars().count() {
        0 => Ok(shorten(otherwise, 60)),
        1..=LABEL_CHARS => Ok(line),
        _ => Err(Refusal::TooLong {
            what,
            limit: LABEL_CHARS,
            unit: "characters",
        }),
    }
}
