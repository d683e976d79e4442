//! Text from commands, agents and people, made safe to show and to quote.

const TRUNCATED: &str = " [truncated]";

/// `text` as one line with nothing in it that a terminal or an agent would act on.
pub fn clean_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    push_clean_line(&mut line, text);
    line
}

/// As [`clean_line`], but keeping line breaks.
pub fn clean(text: &str) -> String {
    // One buffer for all lines: the daemon cleans entries that have a hundred thousand of them.
    let mut cleaned = String::with_capacity(text.len() + 1);
    for line in text.lines() {
        push_clean_line(&mut cleaned, line);
        cleaned.push('\n');
    }
    cleaned.truncate(cleaned.trim_end().len());
    cleaned
}

fn push_clean_line(cleaned: &mut String, line: &str) {
    let start = cleaned.len();
    if line.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        cleaned.push_str(line);
    } else {
        let plain = anstream::adapter::strip_str(line).flat_map(str::chars);
        cleaned.extend(plain.filter_map(|c| match c {
            '\t' => Some(c),
            '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some(' '),
            _ if c.is_control() || is_invisible(c) => None,
            _ => Some(c),
        }));
    }
    cleaned.truncate(start + cleaned[start..].trim_end().len());
}

/// Without the white space and the BOM that a paste or a file leaves around a value.
pub fn trimmed(typed: &str) -> &str {
    typed.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Characters that reorder or hide text: direction overrides, the BOM and Unicode's tags.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// At most `bytes` of `text`, and a marker if there was more.
pub fn cut(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text = mark_truncated(text);
    }
    text
}

pub fn mark_truncated(text: String) -> String {
    text + TRUNCATED
}

pub fn is_truncated(text: &str) -> bool {
    text.ends_with(TRUNCATED)
}

/// `text` on one line of at most `chars` characters.
pub fn shorten(text: &str, chars: usize) -> String {
    let line = clean_line(text);
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= chars {
        return line;
    }
    line.chars().take(chars - 1).chain(['…']).collect()
}

pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// Shows an enum as the word that it has in JSON.
macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_in_json;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_and_escape_sequences_are_removed() {
        for (raw, shown) in [
            ("\x1b[1;31mred\x1b[0m\r", "red"),
            ("\x1b]0;title\x07after", "after"),
            ("a\0b\x08c\x7f\u{9b}", "abc"),
            ("10%\r20%\u{2028}x", "10% 20% x"),
            ("\u{feff}\tgrüße \u{202e}日本語", "\tgrüße 日本語"),
        ] {
            assert_eq!(clean_line(raw), shown);
        }
    }

    #[test]
    fn a_cut_keeps_whole_characters() {
        assert_eq!(cut("aéé".into(), 4), "aé [truncated]");
        assert_eq!(cut("aéé".into(), 5), "aéé");
        assert_eq!(shorten("one\n two  three", 9), "one two …");
    }
}
