//! The entries of a card's log, as text.

use jiff::tz::TimeZone;

use super::layout::indent_rest;
use super::output::{ACTIVE, BOLD, DIM, GOOD, NOTABLE, paint};
use super::request;
use crate::model::agent::{Entry, EntryKind, Origin};

/// The width of the time and the speaker, which come before an entry's text.
pub const MARGIN: usize = 19;

pub fn entry(entry: &Entry) -> String {
    let (speaker, style) = match entry.kind {
        EntryKind::Message => match entry.from {
            None | Some(Origin::Person) => ("person", BOLD),
            Some(Origin::Automation) => ("automation", ACTIVE),
            Some(Origin::Lead) => ("lead", ACTIVE),
            Some(Origin::Column) => ("column", ACTIVE),
            Some(Origin::Stib) => ("stib", ACTIVE),
        },
        EntryKind::FollowUp => ("follow-up", ACTIVE),
        EntryKind::Reply => ("agent", GOOD),
        EntryKind::Tool => ("tool", DIM),
        EntryKind::ToolResult => ("result", DIM),
        EntryKind::Stderr => ("stderr", DIM),
        EntryKind::Request => ("asks", NOTABLE),
        EntryKind::Answer => ("answer", BOLD),
        EntryKind::Note => ("stib", DIM),
    };
    let time = TimeZone::system().to_datetime(entry.at);
    let time = paint(DIM, time.strftime("%H:%M:%S"));
    let speaker = paint(style, format!("{speaker:9}"));
    let text = match entry.kind {
        EntryKind::Request => &request::coloured(&entry.text),
        _ => &entry.text,
    };
    format!("{time} {speaker} {}", indent_rest(text, MARGIN))
}
