//! A program's output, cut into lines and kept within bounds.

use std::collections::VecDeque;

use regex::Regex;

use crate::model::digest::LineDigest;
use crate::model::limits::{LINE_BYTES, RUN_BYTES, RUN_LINES, STDERR_BYTES};
use crate::model::text::{clean, clean_line, cut, mark_truncated};
use crate::model::wait::exit::Exit;
use crate::model::wait::run::RunReport;

/// Splits bytes at a separator, and keeps only the start of a piece that is too long.
pub struct Splitter {
    separator: u8,
    limit: usize,
    piece: Vec<u8>,
    is_cut: bool,
}

impl Splitter {
    pub fn new(separator: u8, limit: usize) -> Self {
        Self {
            separator,
            limit,
            piece: Vec::new(),
            is_cut: false,
        }
    }

    /// Calls `take` with each finished piece, and with whether that piece was cut.
    pub fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(&[u8], bool)) {
        let mut start = 0;
        for end in memchr::memchr_iter(self.separator, bytes) {
            self.extend_piece(&bytes[start..end]);
            take(
                &std::mem::take(&mut self.piece),
                std::mem::take(&mut self.is_cut),
            );
            start = end + 1;
        }
        self.extend_piece(&bytes[start..]);
    }

    fn extend_piece(&mut self, bytes: &[u8]) {
        let room = self.limit - self.piece.len();
        self.piece.extend(&bytes[..bytes.len().min(room)]);
        self.is_cut |= bytes.len() > room;
    }

    /// Ends a last piece that has no separator.
    pub fn finish(&mut self, take: impl FnMut(&[u8], bool)) {
        if !self.piece.is_empty() {
            self.feed(&[self.separator], take);
        }
    }
}

/// The lines of one run's stdout.
pub struct RunOutput {
    splitter: Splitter,
    kept: Kept,
}

#[derive(Default)]
struct Kept {
    pattern: Option<Regex>,
    lines: Vec<String>,
    bytes: usize,
    truncated: bool,
    has_cut_line: bool,
    /// The digest of all matching lines, including those past the limits.
    uncut: Option<LineDigest>,
}

impl Default for RunOutput {
    fn default() -> Self {
        Self::new(None, false)
    }
}

impl RunOutput {
    /// The pattern and the comparison see the output before the limits cut it.
    pub fn new(pattern: Option<Regex>, is_compared: bool) -> Self {
        let line_bytes = match pattern.is_some() || is_compared {
            true => RUN_BYTES,
            // Twice the limit, so that the final cut is made in decoded text, between characters.
            false => 2 * LINE_BYTES,
        };
        Self {
            splitter: Splitter::new(b'\n', line_bytes),
            kept: Kept {
                pattern,
                uncut: is_compared.then(LineDigest::default),
                ..Kept::default()
            },
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if !self.kept.truncated || self.kept.uncut.is_some() {
            self.splitter
                .feed(bytes, |line, is_cut| self.kept.add(line, is_cut));
        }
    }

    pub fn into_report(mut self, exit: Exit) -> RunReport {
        self.splitter
            .finish(|line, is_cut| self.kept.add(line, is_cut));
        let kept = self.kept;
        let uncut = kept.uncut.filter(|_| kept.truncated || kept.has_cut_line);
        RunReport {
            lines: kept.lines,
            truncated: kept.truncated,
            uncut_digest: uncut.map(LineDigest::finish),
            ..RunReport::without_output(exit)
        }
    }
}

impl Kept {
    fn add(&mut self, raw: &[u8], is_cut: bool) {
        let line = clean_line(&String::from_utf8_lossy(raw));
        let is_wanted = |pattern: &Regex| pattern.is_match(&line);
        if line.is_empty() || !self.pattern.as_ref().is_none_or(is_wanted) {
            return;
        }
        self.uncut.iter_mut().for_each(|digest| digest.add(&line));
        self.has_cut_line |= line.len() > LINE_BYTES;
        let line = match is_cut && line.len() <= LINE_BYTES {
            true => mark_truncated(line),
            false => cut(line, LINE_BYTES),
        };
        self.bytes += line.len();
        self.truncated |= self.lines.len() == RUN_LINES || self.bytes > RUN_BYTES;
        if !self.truncated {
            self.lines.push(line);
        }
    }
}

/// The last bytes of a stream.
#[derive(Default)]
pub struct Tail(VecDeque<u8>);

impl Tail {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.0
            .extend(&bytes[bytes.len().saturating_sub(STDERR_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(STDERR_BYTES));
    }

    pub fn bytes(&mut self) -> &[u8] {
        self.0.make_contiguous()
    }

    pub fn into_text(self) -> String {
        clean(&String::from_utf8_lossy(&Vec::from(self.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(chunks: &[&[u8]]) -> (Vec<String>, bool) {
        let mut output = RunOutput::default();
        chunks.iter().for_each(|chunk| output.feed(chunk));
        let report = output.into_report(Exit::Status(0));
        (report.lines, report.truncated)
    }

    #[test]
    fn lines_do_not_depend_on_how_the_bytes_arrive() {
        let bytes = "\u{feff}one\r\n\n \t\n  twö\n\x1b[1mlast".as_bytes();
        for size in 1..bytes.len() {
            let chunks: Vec<&[u8]> = bytes.chunks(size).collect();
            assert_eq!(
                lines(&chunks),
                (vec!["one".into(), "  twö".into(), "last".into()], false)
            );
        }
    }

    #[test]
    fn output_is_cut_only_past_its_limits() {
        let line = |bytes| "x".repeat(bytes);
        assert_eq!(
            lines(&[line(LINE_BYTES).as_bytes(), b"\r\n"]).0,
            [line(LINE_BYTES)]
        );
        for length in [LINE_BYTES + 1, 9 * LINE_BYTES] {
            assert_eq!(
                lines(&[line(length).as_bytes()]).0,
                [line(LINE_BYTES) + " [truncated]"]
            );
        }
        let counted = |line: &str, times| {
            let (lines, truncated) = lines(&[format!("{line}\n").repeat(times).as_bytes()]);
            (lines.len(), truncated)
        };
        assert_eq!(counted("y", 5000), (5000, false));
        assert_eq!(counted("y", 5001), (5000, true));
        assert_eq!(counted(&line(1024), 1024), (1024, false));
        assert_eq!(counted(&line(1024), 1025), (1024, true));
    }
}
