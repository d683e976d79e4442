//! Cutting a stream into lines, and finding the lines that match a pattern.

use std::borrow::Cow;

use memchr::{memchr, memrchr};
use regex::Regex;

use crate::model::refusal::Refusal;
use crate::model::text::{clean_line, cut};
use crate::model::wait::command::compile_pattern;
use crate::model::wait::source::EVENT_BYTES;

/// Only this much of a line is searched.
pub const LONGEST_LINE: usize = 256 * 1024;
const ESCAPE: u8 = 0x1b;
const BOM: &str = "\u{feff}";

/// What a CR inside a line means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CarriageReturn {
    Text,
    /// The line is drawn anew, as a progress bar is, and only its last state counts.
    Redraws,
}

impl CarriageReturn {
    /// What stays of a line on a terminal, with its colour codes.
    pub fn visible(self, line: &str) -> &str {
        match self {
            Self::Text => line.trim_end_matches('\r'),
            Self::Redraws if !line.contains('\r') => line,
            Self::Redraws => {
                let has_text = |state: &&str| {
                    anstream::adapter::strip_str(state).any(|text| !text.trim().is_empty())
                };
                line.rsplit('\r').find(has_text).unwrap_or_default()
            }
        }
    }

    /// A line as a person would see it.
    pub fn clean(self, line: &[u8]) -> String {
        clean_line(self.visible(&String::from_utf8_lossy(line)))
    }
}

/// Gathers a stream's bytes into blocks of whole lines.
pub struct Blocks {
    carriage_return: CarriageReturn,
    unfinished: Vec<u8>,
}

impl Blocks {
    pub fn new(carriage_return: CarriageReturn) -> Self {
        Self {
            carriage_return,
            unfinished: Vec::new(),
        }
    }

    /// Calls `take` with the lines that `bytes` completes. A block has no line break at its end.
    pub fn feed(&mut self, mut bytes: &[u8], mut take: impl FnMut(&[u8])) {
        if !self.unfinished.is_empty()
            && let Some(end) = memchr(b'\n', bytes)
        {
            self.extend(&bytes[..end]);
            take(&std::mem::take(&mut self.unfinished));
            bytes = &bytes[end + 1..];
        }
        if let Some(end) = memrchr(b'\n', bytes) {
            take(&bytes[..end]);
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Calls `take` with a last line that has no line break.
    pub fn finish(&mut self, take: impl FnMut(&[u8])) {
        if !self.unfinished.is_empty() {
            self.feed(b"\n", take);
        }
    }

    fn extend(&mut self, bytes: &[u8]) {
        self.unfinished.extend(bytes);
        let excess = self.unfinished.len().saturating_sub(LONGEST_LINE);
        if excess > 0
            && self.carriage_return == CarriageReturn::Redraws
            && let Some(start) = memchr(b'\r', &self.unfinished[excess..])
        {
            self.unfinished.drain(..excess + start);
        }
        self.unfinished.truncate(LONGEST_LINE);
    }
}

/// Matches lines with their colour codes and line ends removed.
pub struct Matcher {
    pattern: Regex,
    carriage_return: CarriageReturn,
    /// The pattern means the same in a block as in each of its lines.
    suits_blocks: bool,
}

impl Matcher {
    /// `option` names the pattern in a refusal.
    pub fn new(
        option: &str,
        pattern: &str,
        carriage_return: CarriageReturn,
    ) -> Result<Self, Refusal> {
        let compiled = compile_pattern(pattern).map_err(|refusal| match refusal {
            Refusal::PatternInvalid(why) => Refusal::WaitInvalid(format!(
                "{option} is not a usable regular expression. Correct it, or escape its special characters: {why}"
            )),
            other => other,
        })?;
        let turns_flag_off = |group: &str| {
            group
                .trim_start_matches(char::is_alphabetic)
                .starts_with('-')
        };
        let suits_blocks = !(pattern.contains(r"\A")
            || pattern.contains(r"\z")
            || pattern.split("(?").skip(1).any(turns_flag_off));
        Ok(Self {
            pattern: compiled,
            carriage_return,
            suits_blocks,
        })
    }

    /// Each matching line of `block` that is not empty, as an event's text, with the offset of its end.
    pub fn matches<'a>(&'a self, block: &'a [u8]) -> impl Iterator<Item = (String, usize)> + 'a {
        // Searching a whole block is many times faster, and is right where no line needs cleaning.
        let is_plain = self.suits_blocks
            && memchr(ESCAPE, block).is_none()
            && !block.starts_with(BOM.as_bytes());
        let mut plain = is_plain.then(|| str::from_utf8(block).ok()).flatten();
        let mut start = 0;
        std::iter::from_fn(move || {
            while start < block.len() {
                if let Some(text) = plain {
                    let found = self.pattern.find_at(text, start)?.start();
                    start += memrchr(b'\n', &block[start..found]).map_or(0, |before| before + 1);
                }
                let end =
                    memchr(b'\n', &block[start..]).map_or(block.len(), |length| start + length);
                let line = &block[std::mem::replace(&mut start, end + 1)..end];
                match self.event(line) {
                    Some(text) => return Some((text, end)),
                    // What was found spans lines. Searching on from each line could take quadratic time.
                    None => plain = None,
                }
            }
            None
        })
    }

    fn event(&self, line: &[u8]) -> Option<String> {
        let decoded = String::from_utf8_lossy(line);
        let visible = self
            .carriage_return
            .visible(decoded.trim_start_matches(BOM));
        let text: Cow<str> = match memchr(ESCAPE, line) {
            Some(_) => anstream::adapter::strip_str(visible)
                .collect::<String>()
                .into(),
            None => visible.into(),
        };
        let event = self
            .pattern
            .is_match(&text)
            .then(|| cut(clean_line(&text), EVENT_BYTES));
        event.filter(|event| !event.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use proptest::sample::select;

    use super::*;
    use crate::for_all::for_all;

    fn matching(
        pattern: &str,
        stream: &[u8],
        chunk: usize,
        carriage_return: CarriageReturn,
    ) -> Vec<String> {
        let matcher = Matcher::new("--match", pattern, carriage_return).unwrap();
        let (mut blocks, mut found) = (Blocks::new(carriage_return), Vec::new());
        for bytes in stream.chunks(chunk) {
            blocks.feed(bytes, |block| {
                found.extend(matcher.matches(block).map(|(line, _)| line))
            });
        }
        found
    }

    #[test]
    fn a_line_is_matched_as_it_looks() {
        let stream = b"\xef\xbb\xbfERROR one\r\n\x1b[31mERROR\x1b[0m two\nERROR tw\xf6\nno ERROR\nERROR half";
        let found = matching(r"^ERROR \S{3}$", stream, 1000, CarriageReturn::Text);
        assert_eq!(found, ["ERROR one", "ERROR two", "ERROR tw\u{fffd}"]);
    }

    #[test]
    fn searching_a_block_finds_what_searching_each_line_does() {
        let patterns = [
            "a", "^a", "b$", "^ab$", r"a\s+b", "[^a]b", r"\Aa", r"b\z", "(?-m)^a", "(?s)a.b", "",
            r"\bb", "é$",
        ];
        let parts = (
            "(a|b| |\n|\r\n|\r|é){40}",
            select(patterns.to_vec()),
            select(&[CarriageReturn::Text, CarriageReturn::Redraws]),
            2..80_usize,
        );
        for_all(400, parts, |(stream, pattern, carriage_return, block)| {
            let found = |chunk| matching(pattern, stream.as_bytes(), chunk, carriage_return);
            assert_eq!(found(block), found(1));
        });
    }

    #[test]
    fn a_progress_bar_counts_as_its_last_state_however_long_it_runs() {
        let stream = "\r 10%".repeat(LONGEST_LINE) + "\r100%\r\x1b[K\r\n";
        assert_eq!(
            matching("%", stream.as_bytes(), 4096, CarriageReturn::Redraws),
            ["100%"]
        );
    }

    #[test]
    fn a_pattern_of_ordinary_size_compiles_and_a_huge_one_is_refused() {
        assert!(Matcher::new("--ready", r"\w{55}", CarriageReturn::Text).is_ok());
        let refusal = Matcher::new("--ready", r"(\w{100}){100}", CarriageReturn::Text)
            .err()
            .unwrap();
        assert!(refusal.to_string().starts_with("--ready is not a usable"));
    }
}
