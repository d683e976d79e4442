//! Patterns for whole lines.
//!
//! The regex crate is not used here: it is built without its fast engines, and would take minutes
//! over a large log.
//!
//! | In a pattern | Matches |
//! |---|---|
//! | `*` | Any text, or none |
//! | `~` | Any text without a space, or none |
//! | `#` | All the digits there, and at least one |
//! | A space | All the spaces and tabs there, and at least one |
//! | `\` | The next character of the pattern, as it is |

pub struct Pattern {
    text: &'static str,
    pairs: Pairs,
}

impl Pattern {
    pub fn new(text: &'static str) -> Self {
        let mut pairs = Pairs::default();
        for literal in text.split(['*', '~', '#', ' ', '\\']) {
            pairs.add(literal);
        }
        Self { text, pairs }
    }

    /// A quick test that rules out nearly every line, in any letter case and with any prefix.
    pub fn may_match(&self, line: &Pairs) -> bool {
        let ([a, b, c, d], [e, f, g, h]) = (self.pairs.0, line.0);
        (a & !e) | (b & !f) | (c & !g) | (d & !h) == 0
    }

    pub fn matches(&self, line: &str) -> bool {
        matches(self.text, line)
    }
}

/// The pairs of neighbouring bytes in a text, each hashed to one bit.
#[derive(Default)]
pub struct Pairs([u64; 4]);

impl Pairs {
    pub fn of(text: &str) -> Self {
        let mut pairs = Self::default();
        pairs.add(text);
        pairs
    }

    fn add(&mut self, text: &str) {
        let mut bytes = text.bytes().map(|byte| usize::from(byte | 0x20));
        let Some(mut previous) = bytes.next() else {
            return;
        };
        for byte in bytes {
            let bit = (previous * 37 + byte) % 256;
            self.0[bit / 64] |= 1 << (bit % 64);
            previous = byte;
        }
    }
}

pub fn matches(pattern: &str, line: &str) -> bool {
    attempt(pattern.as_bytes(), line.as_bytes()) == Attempt::Match
}

#[derive(PartialEq)]
enum Attempt {
    Match,
    Mismatch,
    /// A `*` has tried every place, so no earlier wildcard need try more. This keeps the time
    /// from multiplying with each `*`.
    Exhausted,
}

fn attempt(mut pattern: &[u8], mut line: &[u8]) -> Attempt {
    while let Some((&token, mut rest)) = pattern.split_first() {
        let run = |fits: fn(&u8) -> bool| line.iter().take_while(|byte| fits(byte)).count();
        let length = match token {
            b'*' if rest.is_empty() => return Attempt::Match,
            b'*' => return after_any(rest, line, line.len()).unwrap_or(Attempt::Exhausted),
            b'~' => {
                let word = run(|byte| !byte.is_ascii_whitespace());
                return after_any(rest, line, word).unwrap_or(Attempt::Mismatch);
            }
            b'#' => run(u8::is_ascii_digit),
            b' ' => run(u8::is_ascii_whitespace),
            b'\\' => usize::from(!line.is_empty() && line.first() == rest.split_off_first()),
            _ => usize::from(line.first() == Some(&token)),
        };
        if length == 0 {
            return Attempt::Mismatch;
        }
        (pattern, line) = (rest, &line[length..]);
    }
    if line.is_empty() {
        Attempt::Match
    } else {
        Attempt::Mismatch
    }
}

/// Tries `pattern` after each of 0 to `most` bytes of `line`.
fn after_any(pattern: &[u8], line: &[u8], most: usize) -> Option<Attempt> {
    let literal = pattern.first().filter(|byte| !b"*~# \\".contains(byte));
    for start in 0..=most {
        if literal.is_none() || line.get(start) == literal {
            match attempt(pattern, &line[start..]) {
                Attempt::Mismatch => {}
                settled => return Some(settled),
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wildcard_matches_what_it_stands_for() {
        for (pattern, line, expected) in [
            ("a*c*e", "abcde", true),
            ("a*c", "abcd", false),
            ("~:#: *", "src/a.c:12:\t x", true),
            ("~:#: *", "see a.c:12: x", false),
            ("~:#: *", "a.c:: x", false),
            ("\\* a\\#", "* a#", true),
            ("\\* a", "b a", false),
            ("● *", "● é", true),
        ] {
            let pattern = Pattern::new(pattern);
            assert_eq!(pattern.matches(line), expected, "{line}");
            assert!(!expected || pattern.may_match(&Pairs::of(line)), "{line}");
        }
    }
}
