//! Reads output one line at a time, and starts a passage at each sign of a failure.

use std::collections::VecDeque;

use super::cause::Cause;
use super::choice::choose;
use super::found::Found;
use super::meaning::{is_diagnostic, is_path, lacks_path, meaning_of};
use super::passage::{Line, Passage};
use super::rules::{Kind, Meaning};
use crate::model::text::clean_line;

/// How much of a line is read: more than is ever shown, with room for colour codes.
const LINE_BYTES: usize = 4000;
const RECENT_LINES: usize = 15;
const DIAGNOSTIC_LINES: usize = 10;
/// The most lines that a test's own output lasts. Where each line has a prefix, no empty line ends
/// it.
const TEST_OUTPUT_LINES: usize = 20;

/// Finds the cause of a failure in streamed output. Its memory does not grow with the output.
#[derive(Clone, Default)]
pub struct Finder {
    count: usize,
    /// The last few lines, newest first.
    recent: VecDeque<(Line, Meaning)>,
    /// The last line that was only a path.
    path: Option<Line>,
    test_output_left: usize,
    found: Found,
}

impl Finder {
    /// Takes the next line, without its line ending. The line may have colour codes.
    pub fn feed(&mut self, text: &str) {
        let line = self.next_line(text);
        let meaning = self.meaning(&line.text);
        self.look_back(&line);
        self.found.extend(&line, meaning);
        match meaning {
            Meaning::Sign(kind, before, after) => {
                let kind = self.found.kind_in_context(kind, line.number);
                if self.found.wants(kind, line.number) {
                    let path = self.path.iter().filter(|_| lacks_path(&line.text));
                    let before = path.chain(self.before(before));
                    let passage = Passage::new(&line, meaning, before, after);
                    self.found.add(kind, passage);
                }
            }
            Meaning::GoTestPassed => self.found.forget_notes(),
            Meaning::RunPassed => self.found.tolerate_errors(),
            Meaning::Nothing if is_path(&line.text) => self.path = Some(line.clone()),
            _ => {}
        }
        self.recent.push_front((line, meaning));
    }

    /// Counts a line that is not the command's own, and is never chosen.
    pub fn skip(&mut self) {
        self.count += 1;
    }

    /// Whether a test runner or a compiler has reported a failure.
    pub fn has_report(&self) -> bool {
        self.found.has_report()
    }

    /// Returns the cause, which is empty if no line looked like an error.
    pub fn finish(self) -> Cause {
        let total = self.count;
        self.finish_at(total)
    }

    /// As [`Self::finish`], for a tail that ends after `total` lines. If that is later than the
    /// lines that were fed, the last fed lines become part of the cause.
    pub fn finish_at(self, total: usize) -> Cause {
        let ending = self.recent.iter().map(|(line, _)| line);
        let ending = ending.filter(|_| total > self.count);
        Cause::new(choose(&self.found, ending), total)
    }

    fn next_line(&mut self, text: &str) -> Line {
        let text = &text[..text.floor_char_boundary(LINE_BYTES)];
        let is_full = self.recent.len() == RECENT_LINES;
        let oldest = is_full.then(|| self.recent.pop_back()).flatten();
        let mut line = oldest.map(|(line, _)| line).unwrap_or_default();
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
            text.trim_end().clone_into(&mut line.text);
        } else {
            line.text = clean_line(text);
        }
        line.number = self.count;
        self.count += 1;
        line
    }

    fn meaning(&mut self, text: &str) -> Meaning {
        let meaning = meaning_of(text);
        self.test_output_left = match meaning {
            Meaning::TestOutput => TEST_OUTPUT_LINES,
            _ if text.is_empty() => 0,
            _ => self.test_output_left.saturating_sub(1),
        };
        match meaning {
            Meaning::Sign(kind, ..) if self.test_output_left > 0 && kind != Kind::Test => {
                Meaning::Nothing
            }
            _ => meaning,
        }
    }

    /// The preceding lines, nearest first: up to `count` with text, and the empty ones among them.
    fn before(&self, mut count: usize) -> impl Iterator<Item = &Line> {
        let is_context = move |(line, meaning): &&(Line, Meaning)| {
            let is_wanted = count > 0 && !meaning.is_boundary() && *meaning != Meaning::Frame;
            count = count.saturating_sub(usize::from(!line.text.is_empty()));
            is_wanted
        };
        self.recent
            .iter()
            .take_while(is_context)
            .map(|(line, _)| line)
    }

    /// Starts a passage at the line before `line`, if the two are a diagnostic.
    fn look_back(&mut self, line: &Line) {
        let mut recent = self.recent.iter().map(|(line, _)| line).take(2);
        let Some(first) = recent.find(|line| !line.text.is_empty()) else {
            return;
        };
        if is_diagnostic(&first.text, &line.text)
            && self.found.wants(Kind::Diagnostic, first.number)
        {
            let empty = self
                .recent
                .front()
                .map(|(line, _)| line)
                .filter(|line| line.text.is_empty());
            let passage =
                Passage::new(first, Meaning::Nothing, empty.into_iter(), DIAGNOSTIC_LINES);
            self.found.add(Kind::Diagnostic, passage);
        }
    }
}
