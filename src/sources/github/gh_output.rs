//! Finds GitHub's answer in what `gh` prints. A wrapper around `gh` may print text of its own before
//! and after it.

use std::io::{self, Write};

use serde::de::DeserializeOwned;

use super::backend::Head;
use crate::model::text::shorten;

const HEAD_BYTES: usize = 64 * 1024;
/// How much of gh's other output is kept: enough for an error about a flag and the usage after it.
const KEPT_BYTES: usize = 16 * 1024;

/// Keeps the head of an HTTP answer, and streams its body on.
pub struct ResponseSplitter<'a> {
    /// The output that came before the status line.
    preamble: Vec<u8>,
    head: Vec<u8>,
    is_in_body: bool,
    body: &'a mut dyn Write,
}

impl<'a> ResponseSplitter<'a> {
    pub fn new(body: &'a mut dyn Write) -> Self {
        Self {
            preamble: Vec::new(),
            head: Vec::new(),
            is_in_body: false,
            body,
        }
    }

    pub fn head(&self) -> Option<Head> {
        Head::parse(&String::from_utf8_lossy(&self.head)).filter(|_| self.is_in_body)
    }

    /// The text before the status line. It holds gh's error message if a wrapper has joined stderr
    /// to stdout.
    pub fn preamble(&self) -> String {
        String::from_utf8_lossy(&self.preamble).into()
    }

    fn look_for_status(&mut self, piece: &[u8]) {
        keep_end(&mut self.preamble, piece);
        let Some(ended) = self.preamble.strip_suffix(b"\n") else {
            return;
        };
        let line_start = ended
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |end| end + 1);
        // A banner need not end its last line.
        let status = (line_start..ended.len()).rfind(|start| is_status_line(&ended[*start..]));
        if let Some(start) = status {
            self.head = self.preamble.split_off(start);
        }
    }
}

/// Whether `line` is an HTTP status line, such as `HTTP/2.0 200 OK`.
fn is_status_line(line: &[u8]) -> bool {
    let Some(rest) = line.strip_prefix(b"HTTP/") else {
        return false;
    };
    let mut words = rest.split(u8::is_ascii_whitespace);
    let is_version = |word: &[u8]| matches!(word, [b'1'..=b'3'] | [b'1'..=b'3', b'.', b'0'..=b'9']);
    let is_status = |word: &[u8]| word.len() == 3 && word.iter().all(u8::is_ascii_digit);
    words.next().is_some_and(is_version) && words.next().is_some_and(is_status)
}

impl Write for ResponseSplitter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_in_body {
            return self.body.write(bytes);
        }
        let piece = bytes
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        if self.head.is_empty() {
            self.look_for_status(piece);
            return Ok(piece.len());
        }
        self.head.extend(piece);
        self.is_in_body = self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n");
        if self.head.len() > HEAD_BYTES {
            return Err(io::Error::other("gh printed no HTTP headers"));
        }
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.body.flush()
    }
}

/// Appends `more`, and drops the oldest bytes beyond a limit, since gh's own message comes after
/// any banner.
pub fn keep_end(kept: &mut Vec<u8>, more: &[u8]) {
    kept.extend_from_slice(more);
    kept.drain(..kept.len().saturating_sub(KEPT_BYTES));
}

/// The JSON value that `body` starts with, whatever follows it.
pub fn leading_json<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    T::deserialize(&mut serde_json::Deserializer::from_slice(body))
}

/// Why gh failed, on one line. Its error message has one or two lines, and follows any banner.
pub fn error_message(printed: &str) -> Option<String> {
    let lines: Vec<&str> = printed
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let brief = |line: &&str| {
        // Queries are cut off, since gh quotes a failed redirect whole, and a log's address holds a
        // signature.
        let words = line
            .split_whitespace()
            .map(|word| word.split_once('?').map_or(word, |(before, _)| before));
        shorten(&words.collect::<Vec<_>>().join(" "), 250)
    };
    let last = lines[lines.len().saturating_sub(2)..].iter().map(brief);
    Some(last.collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}
