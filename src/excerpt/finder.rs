//! Reads output one line at a time, and keeps only the lines around its first error.

use super::cause::Cause;
use super::rules::is_error;
use crate::model::text::{clean_line, cut};

const LINES: usize = 12;
const LINE_BYTES: usize = 300;

#[derive(Default)]
pub struct Finder {
    count: usize,
    lines: Vec<(usize, String)>,
}

impl Finder {
    /// Takes the next line, without its ending. It may have colours.
    pub fn feed(&mut self, line: &str) {
        if self.lines.len() < LINES {
            let line = clean_line(line);
            if !self.lines.is_empty() || is_error(&line) {
                self.lines.push((self.count, cut(line, LINE_BYTES)));
            }
        }
        self.count += 1;
    }

    pub fn finish(self) -> Cause {
        let total = self.count;
        self.finish_at(total)
    }

    /// As [`Self::finish`], where the last lines that will be shown end after `total` lines.
    pub fn finish_at(self, total: usize) -> Cause {
        Cause::new(self.lines, total)
    }
}
