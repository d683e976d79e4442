//! Splits an agent's stdout into lines, in bounded memory. A message of its protocol can hold images
//! and whole files, which Stib has no use for. So in a long line the strings are cut, and the line
//! stays JSON that the protocol can read.

use crate::model::text::mark_truncated;

/// No string is cut in a line up to this long. No model writes as much in one reply, so the input
/// that goes back to an agent with an approval is never cut.
const WHOLE_BYTES: usize = 4 * 1024 * 1024;
/// What is kept of a string that ends past that.
const STRING_BYTES: usize = 16 * 1024;
/// The rest of a line is dropped after this many bytes, or after this many JSON values, each of
/// which takes far more memory than its text once it is parsed.
const LINE_BYTES: usize = 2 * WHOLE_BYTES;
const LINE_VALUES: usize = 100_000;
/// The longest escape in a JSON string: a surrogate pair.
const ESCAPE_BYTES: usize = 12;

#[derive(Default)]
pub struct MessageLines {
    line: Vec<u8>,
    values: usize,
    string: Option<OpenString>,
}

struct OpenString {
    /// Where its text starts in the line.
    start: usize,
    is_after_backslash: bool,
    is_cut: bool,
}

impl MessageLines {
    /// Calls `take` with each finished line.
    pub fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(String)) {
        for &byte in bytes {
            match byte {
                b'\n' => take(String::from_utf8_lossy(&std::mem::take(self).line).into()),
                _ if self.line.len() >= LINE_BYTES || self.values > LINE_VALUES => {}
                _ => self.push(byte),
            }
        }
    }

    /// Ends a last line that has no line feed.
    pub fn finish(&mut self, take: impl FnMut(String)) {
        if !self.line.is_empty() {
            self.feed(b"\n", take);
        }
    }

    fn push(&mut self, byte: u8) {
        let Some(string) = &mut self.string else {
            self.line.push(byte);
            self.values += usize::from(matches!(byte, b',' | b'[' | b'{'));
            self.string = (byte == b'"').then_some(OpenString {
                start: self.line.len(),
                is_after_backslash: false,
                is_cut: false,
            });
            return;
        };
        if byte == b'"' && !string.is_after_backslash {
            self.string = None;
            return self.line.push(byte);
        }
        string.is_after_backslash = byte == b'\\' && !string.is_after_backslash;
        if !string.is_cut {
            self.line.push(byte);
            if self.line.len() > WHOLE_BYTES.max(string.start + STRING_BYTES) {
                let kept = shortened(&self.line[string.start..][..STRING_BYTES]);
                self.line.splice(string.start.., kept.bytes());
                string.is_cut = true;
            }
        }
    }
}

/// The start of a JSON string's text, without any part of an escape at its end, and with a mark.
fn shortened(start: &[u8]) -> String {
    let without = |dropped| String::from_utf8_lossy(&start[..start.len() - dropped]);
    let is_whole = |text: &str| {
        !text.ends_with(char::REPLACEMENT_CHARACTER)
            && serde_json::from_str::<String>(&format!("\"{text}\"")).is_ok()
    };
    let whole = (0..ESCAPE_BYTES).map(without).find(|text| is_whole(text));
    mark_truncated(whole.unwrap_or(without(0)).into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn lines(stream: &str) -> Vec<String> {
        let (mut splitter, mut lines) = (MessageLines::default(), Vec::new());
        splitter.feed(stream.as_bytes(), |line| lines.push(line));
        splitter.finish(|line| lines.push(line));
        lines
    }

    #[test]
    fn lines_of_usual_length_are_unchanged() {
        let long = json!({"text": "x".repeat(10 * STRING_BYTES)}).to_string();
        let expected = ["an odd \"quote", "", &long, r#"{"a":"\\"}"#];
        assert_eq!(lines(&expected.join("\n")), expected);
    }

    #[test]
    fn a_long_message_stays_json_wherever_its_strings_are_cut() {
        let (escaped, meant) = (r#"\ud834\udd1e\\\"é"#, "𝄞\\\"é");
        let strings = (0..escaped.len()).map(|shift| {
            format!(
                "\"{}{}\"",
                "x".repeat(shift),
                escaped.repeat(STRING_BYTES / 10)
            )
        });
        let (filler, strings) = (
            "y".repeat(WHOLE_BYTES - 100),
            Vec::from_iter(strings).join(","),
        );
        let line = format!(r#"{{"whole":"{filler}","cut":[{strings}],"type":"last"}}"#);

        let message: Value = serde_json::from_str(&lines(&line)[0]).unwrap();
        assert!(message["whole"] == filler && message["type"] == "last");
        assert_eq!(message["cut"].as_array().unwrap().len(), escaped.len());
        for cut in message["cut"].as_array().unwrap() {
            let kept = cut.as_str().unwrap().strip_suffix(" [truncated]").unwrap();
            assert!(
                meant
                    .repeat(STRING_BYTES)
                    .starts_with(kept.trim_start_matches('x'))
            );
        }
    }

    #[test]
    fn a_line_with_no_string_to_cut_loses_its_end_and_the_next_is_whole() {
        for (piece, kept) in [("x", LINE_BYTES), ("0,", 2 * (LINE_VALUES + 1))] {
            let found = lines(&format!("{}\nnext", piece.repeat(kept + 10)));
            assert_eq!((found[0].len(), found[1].as_str()), (kept, "next"));
        }
    }
}
