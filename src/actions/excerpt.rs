//! Finds the lines that end at a job's error, in a log that streams past and may be of any size.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::runs::Step;
use super::target::LONGEST_TAIL;
use crate::excerpt::{Cause, Finder};
use crate::model::text::{clean_line, cut};

pub const LINE_BYTES: usize = 1000;
/// Leaves room for the colours that are taken out later.
const RAW_LINE_BYTES: usize = 4 * LINE_BYTES;
const BOM: &[u8] = "\u{feff}".as_bytes();
const ERROR: &str = "##[error]";
const STEP_START: &[u8] = b"##[group]Run ";
const STEP_EXIT: &[u8] = b"##[error]Process completed with exit code";
const CLEAN_UP: [&[u8]; 2] = [b"Post job cleanup.", b"Cleaning up orphan processes"];

/// A time to the second, as in `2026-01-01T00:00:00`. Such texts sort as their times do.
type Second = [u8; 19];

#[derive(Default)]
pub struct Excerpt {
    /// The first and last second of the failed step. Errors outside it were tolerated, or came of it.
    start: Option<Second>,
    end: Option<Second>,
    /// A step's last line may be stamped just after its end.
    cutoff: Option<Second>,
    failed_in_clean_up: bool,
    partial: Vec<u8>,
    is_after_return: bool,
    /// Of the last line that had one.
    time: Option<Second>,
    has_reached_step: bool,
    /// Until then, a step's first line may be the failed step's own.
    is_past_start: bool,
    up_to_error: VecDeque<Vec<u8>>,
    since_error: VecDeque<Vec<u8>>,
    is_complete: bool,
    finder: Finder,
    /// How many lines the finder has had.
    count: usize,
    count_to_error: usize,
}

impl Excerpt {
    pub fn new(failed_step: Option<&Step>) -> Self {
        let second = |time: Timestamp| format!("{time:.0}").as_bytes().first_chunk().copied();
        let end = failed_step.and_then(|step| step.completed_at);
        Self {
            start: failed_step.and_then(|step| second(step.started_at?)),
            end: end.and_then(second),
            cutoff: end.and_then(|end| second(end.checked_add(SignedDuration::from_secs(1)).ok()?)),
            failed_in_clean_up: failed_step.is_some_and(|step| step.name.starts_with("Post ")),
            ..Self::default()
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            if self.is_complete {
                return;
            }
            let (text, ending) = match piece.split_last() {
                Some((last @ (b'\n' | b'\r'), text)) => (text, Some(*last)),
                _ => (piece, None),
            };
            // A progress bar draws over itself, and only its last state is of use.
            if !text.is_empty() && std::mem::take(&mut self.is_after_return) {
                self.partial
                    .truncate(self.partial.len() - unstamped(&self.partial).1.len());
            }
            let room = RAW_LINE_BYTES - self.partial.len();
            self.partial
                .extend_from_slice(&text[..text.len().min(room)]);
            match ending {
                Some(b'\n') => self.end_line(),
                Some(_) => self.is_after_return = true,
                None => {}
            }
        }
    }

    /// Up to [`LONGEST_TAIL`] lines. With no error in the log, they end where the job's own work did.
    pub fn finish(self) -> Vec<String> {
        self.finish_with_cause().0
    }

    /// The lines of [`Self::finish`], and the cause to show before the last of them.
    pub fn finish_with_cause(mut self) -> (Vec<String>, Cause) {
        if !self.partial.is_empty() && !self.is_complete {
            self.end_line();
        }
        let (lines, total) = if self.up_to_error.is_empty() {
            (self.since_error, self.count)
        } else {
            (self.up_to_error, self.count_to_error)
        };
        let tail = lines.iter().map(|line| readable(line)).collect();
        (tail, self.finder.finish_at(total))
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial);
        let (time, text) = unstamped(&line);
        (self.time, self.is_after_return) = (time.or(self.time), false);
        let is_before = self.time.is_some() && self.time < self.start;
        let is_after = self.cutoff.is_some() && self.time > self.cutoff;
        let is_clean_up = !self.failed_in_clean_up && CLEAN_UP.contains(&text);
        let starts_step = text.starts_with(STEP_START);
        let is_next_step =
            starts_step && self.is_past_start && self.end.is_some() && self.time >= self.end;
        self.is_past_start |= self.time > self.start || (starts_step && !is_before);
        if is_clean_up
            || (is_next_step && !self.up_to_error.is_empty())
            || (is_after && self.has_reached_step)
        {
            self.is_complete = true;
            return;
        }
        self.has_reached_step |= !is_before && !is_after;
        if text == b"##[endgroup]" {
            return;
        }
        if !is_before {
            self.finder.feed(&readable(text));
            self.count += 1;
        }
        self.since_error.push_back(text.to_vec());
        if text.starts_with(ERROR.as_bytes()) && !is_before {
            self.up_to_error.append(&mut self.since_error);
            self.is_complete =
                text.starts_with(STEP_EXIT) && self.end.is_some() && self.time >= self.end;
        } else if time.is_none()
            && self.time.is_some()
            && self.since_error.len() == 1
            && !self.up_to_error.is_empty()
        {
            // Only the first line of an error's message is stamped and marked.
            self.up_to_error.append(&mut self.since_error);
        }
        if self.since_error.is_empty() {
            self.count_to_error = self.count;
        }
        for lines in [&mut self.up_to_error, &mut self.since_error] {
            lines.drain(..lines.len().saturating_sub(LONGEST_TAIL));
        }
    }
}

/// Splits the runner's time, as in `2026-01-01T00:00:00.0000000Z `, off a line.
fn unstamped(line: &[u8]) -> (Option<Second>, &[u8]) {
    let line = line.strip_prefix(BOM).unwrap_or(line);
    let split = || {
        let (second, rest): (&Second, _) = line.split_first_chunk()?;
        let fits =
            |(byte, form): (&u8, &u8)| byte == form || (*form == b'0' && byte.is_ascii_digit());
        let fraction = rest
            .iter()
            .take_while(|byte| **byte == b'.' || byte.is_ascii_digit())
            .count();
        let text = rest[fraction..].strip_prefix(b"Z")?;
        let is_time = second.iter().zip(b"0000-00-00T00:00:00").all(fits);
        is_time.then(|| (Some(*second), text.strip_prefix(b" ").unwrap_or(text)))
    };
    split().unwrap_or((None, line))
}

/// A line as GitHub's page would show it.
fn readable(raw: &[u8]) -> String {
    let line = clean_line(&String::from_utf8_lossy(raw));
    let markers = [
        (ERROR, "Error: "),
        ("##[warning]", "Warning: "),
        ("##[group]", ""),
        ("[command]", ""),
    ];
    let shown = markers
        .iter()
        .find_map(|(marker, word)| Some(format!("{word}{}", line.strip_prefix(marker)?)));
    cut(shown.unwrap_or(line), LINE_BYTES)
}
