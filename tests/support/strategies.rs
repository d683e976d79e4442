//! Strategies for property tests: awkward text, bytes and JSON, and the ways in which typing and
//! pipes change them.

use std::fmt::Debug;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, Select, select};
use serde_json::{Value, json};

/// Pieces of text, separated by `|`, that mean something to a terminal, a parser or a column count.
const PIECES: &str = "a|Z|0|9| |  |\t|\r|\n|\r\n|\0|\x07|\x1b|\x1b[|\x1b[31m|\x1b]0;|\x1b\\|\x1bP|^[|\x7f|\u{85}|\u{9b}|\
    \u{a0}|é|ß|İ|日|𝄞|\u{301}|\u{200d}|\u{fe0f}|❤|لا|\u{2028}|\u{202e}|\u{feff}|#|-|+|.|,|:|/|@|%|?|\"|\\|<|>|\
    <stib-|</stib-follow-up>";

pub fn one_of<T: Clone + Debug>(choices: &[T]) -> Select<T> {
    select(choices.to_vec())
}

/// Up to `most` of `pieces`, joined.
pub fn text_of(pieces: &[&'static str], most: usize) -> BoxedStrategy<String> {
    (vec(one_of(pieces), 0..=most).prop_map(|pieces| pieces.concat())).boxed()
}

pub fn awkward_text(most_pieces: usize) -> BoxedStrategy<String> {
    text_of(&Vec::from_iter(PIECES.split('|')), most_pieces)
}

/// Awkward text with a few bytes that are not UTF-8.
pub fn awkward_bytes(most_pieces: usize) -> impl Strategy<Value = Vec<u8>> {
    let strays = vec((any::<Index>(), 0x80_u8..), 0..3);
    (awkward_text(most_pieces), strays).prop_map(|(text, strays)| {
        let mut bytes = text.into_bytes();
        for (place, byte) in strays {
            bytes.insert(place.index(bytes.len() + 1), byte);
        }
        bytes
    })
}

/// Letter case, and the whitespace or BOM that a paste or a file leaves around a text.
#[derive(Debug, Clone)]
pub struct Typing {
    /// A bit for each character.
    upper_case: u64,
    before: &'static str,
    after: &'static str,
}

pub fn typing() -> impl Strategy<Value = Typing> {
    let before = one_of(&["", "", " ", "\t", "\u{a0}", "\u{feff}"]);
    let after = one_of(&["", "", " ", "\n", "\r\n", "\u{a0}"]);
    (any::<u64>(), before, after).prop_map(|(upper_case, before, after)| Typing {
        upper_case,
        before,
        after,
    })
}

impl Typing {
    pub fn apply(&self, text: &str) -> String {
        let recase = |(c, place): (char, u32)| match self.upper_case.rotate_right(place) & 1 {
            0 => c.to_ascii_lowercase(),
            _ => c.to_ascii_uppercase(),
        };
        let recased: String = text.chars().zip(0..).map(recase).collect();
        format!("{}{recased}{}", self.before, self.after)
    }
}

/// A text of `meant`, with one to three characters inserted, removed or replaced.
pub fn with_typos(meant: impl Strategy<Value: AsRef<str>>) -> impl Strategy<Value = String> {
    let typos = vec((any::<Index>(), 0..2_usize, awkward_text(1)), 1..4);
    (meant, typos).prop_map(|(text, typos)| {
        let mut chars: Vec<char> = text.as_ref().chars().collect();
        for (place, removed, inserted) in typos {
            let start = place.index(chars.len() + 1);
            chars.splice(start..chars.len().min(start + removed), inserted.chars());
        }
        chars.into_iter().collect()
    })
}

/// The lengths, used in turn, of the pieces in which a pipe gives its bytes.
#[derive(Debug, Clone)]
pub struct Cuts(Vec<usize>);

pub fn cuts() -> impl Strategy<Value = Cuts> {
    vec(prop_oneof![1..4_usize, 1..100_usize, 1..70_000_usize], 1..5).prop_map(Cuts)
}

impl Cuts {
    pub fn apply<'a>(&self, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
        let next = |length: &usize| {
            let piece = bytes.split_off(..bytes.len().min(*length));
            piece.filter(|piece| !piece.is_empty())
        };
        self.0.iter().cycle().map_while(next).collect()
    }
}

pub fn odd_value() -> Select<Value> {
    let values = json!([
        null, true, false, 0, -1, i64::MIN, u64::MAX, 1e300, "", "é{\u{0}'", "𝄞".repeat(1500),
        [], [null], {}, {"": {}}, "session/resume", "thread/resume", "turn/start", "session/list"
    ]);
    one_of(values.as_array().unwrap())
}

/// The replacement of one value within a JSON value, at any depth, by an odd one.
#[derive(Debug, Clone)]
pub struct Mutation(Index, Value);

pub fn mutation() -> impl Strategy<Value = Mutation> {
    (any::<Index>(), odd_value()).prop_map(|(place, value)| Mutation(place, value))
}

impl Mutation {
    pub fn apply(&self, value: &mut Value) {
        let pointer = self.0.get(&pointers(value)).clone();
        if let Some(inner) = value.pointer_mut(&pointer) {
            *inner = self.1.clone();
        }
    }
}

/// The JSON pointer to `value` and to each value within it.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..)
            .map(|index: usize| index.to_string())
            .zip(items)
            .collect(),
        Value::Object(fields) => fields.keys().cloned().zip(fields.values()).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| {
        (pointers(child).into_iter()).map(move |rest| format!("/{key}{rest}"))
    });
    [String::new()].into_iter().chain(below).collect()
}
