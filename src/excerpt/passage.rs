//! A line that reports a failure, with the lines around it.

use super::rules::{Kind, Meaning};
use crate::model::text::cut;

/// The limit for the line that reports the failure (the sign), equal to that for a line of a tail.
const SIGN_BYTES: usize = 1000;
const AFTER_BYTES: usize = 500;
const BEFORE_BYTES: usize = 200;
/// The limit for all the lines after the sign together.
const ALL_AFTER_BYTES: usize = 1100;
/// How many lines are kept of a stack trace, or of a list of tests that share one message.
const REPEATS_KEPT: usize = 2;

#[derive(Clone, Default)]
pub struct Line {
    /// Counted from 0.
    pub number: usize,
    pub text: String,
}

impl Line {
    pub fn cut(&self, bytes: usize) -> Self {
        Self {
            number: self.number,
            text: cut(self.text.clone(), bytes),
        }
    }
}

#[derive(Clone)]
pub struct Passage {
    /// The sign, then the lines before it (nearest first), then the lines after it. A passage that
    /// has to be shortened loses lines from the end.
    pub lines: Vec<Line>,
    /// The number of the line that reports the failure.
    pub start: usize,
    lines_left: usize,
    bytes_left: usize,
    previous: Meaning,
    repeats: usize,
}

impl Passage {
    pub fn new<'a>(
        sign: &Line,
        meaning: Meaning,
        before: impl Iterator<Item = &'a Line>,
        after: usize,
    ) -> Self {
        let mut lines = vec![sign.cut(SIGN_BYTES)];
        lines.extend(before.map(|line| line.cut(BEFORE_BYTES)));
        Self {
            lines,
            start: sign.number,
            lines_left: after,
            bytes_left: ALL_AFTER_BYTES,
            previous: meaning,
            repeats: 0,
        }
    }

    pub fn is_open(&self) -> bool {
        self.lines_left > 0 && self.bytes_left > 0
    }

    /// Whether the line with this number is in the passage, or was passed over as a repeat.
    pub fn covers(&self, number: usize) -> bool {
        self.is_open() || self.lines.last().is_some_and(|last| last.number >= number)
    }

    /// Offers the next line of the output. Empty lines and long traces do not count against
    /// `lines_left`.
    pub fn extend(&mut self, line: &Line, meaning: Meaning) {
        let may_repeat = matches!(meaning, Meaning::Frame | Meaning::Sign(Kind::Test, ..));
        let is_repeat = may_repeat && meaning == self.previous;
        self.repeats = if is_repeat { self.repeats + 1 } else { 0 };
        self.previous = meaning;
        let is_next_test = matches!(meaning, Meaning::Sign(Kind::Test, ..)) && !is_repeat;
        if meaning.is_boundary() || is_next_test {
            self.lines_left = 0;
        }
        if self.is_open() && self.repeats < REPEATS_KEPT {
            let line = line.cut(AFTER_BYTES);
            self.lines_left -= usize::from(!line.text.is_empty());
            // An empty line costs more than its byte, so that a run of them ends the passage.
            self.bytes_left = self.bytes_left.saturating_sub(line.text.len().max(16));
            self.lines.push(line);
        }
    }
}
