//! Seeded random inputs for property tests: awkward text, bytes and JSON.

use fastrand::Rng;
use serde_json::{Value, json};

/// Pieces of text, separated by `|`, that mean something to a terminal, a parser or a column count.
const PIECES: &str = "a|Z|0|9| |  |\t|\r|\n|\r\n|\0|\x07|\x1b|\x1b[|\x1b[31m|\x1b]0;|\x1b\\|\x1bP|^[|\x7f|\u{85}|\u{9b}|\
    \u{a0}|é|ß|İ|日|𝄞|\u{301}|\u{200d}|\u{fe0f}|❤|لا|\u{2028}|\u{202e}|\u{feff}|#|-|+|.|,|:|/|@|%|?|\"|\\|<|>|\
    <stib-|</stib-follow-up>";

/// Runs `check` with each of `cases` seeds, times `STIB_TEST_ROUNDS`. A failure prints its seed.
pub fn for_seeds(cases: u64, mut check: impl FnMut(&mut Rng)) {
    struct Case(u64);
    impl Drop for Case {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("with seed {}", self.0);
            }
        }
    }
    let rounds = std::env::var("STIB_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    for case in (0..cases * rounds).map(Case) {
        check(&mut Rng::with_seed(case.0));
    }
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn awkward_text(random: &mut Rng, most_pieces: usize) -> String {
    let pieces: Vec<&str> = PIECES.split('|').collect();
    (0..random.usize(..=most_pieces))
        .map(|_| pick(random, &pieces))
        .collect()
}

/// Awkward text with a few bytes that are not UTF-8.
pub fn awkward_bytes(random: &mut Rng, most_pieces: usize) -> Vec<u8> {
    let mut bytes = awkward_text(random, most_pieces).into_bytes();
    for _ in 0..random.usize(..3) {
        bytes.insert(random.usize(..=bytes.len()), random.u8(0x80..));
    }
    bytes
}

/// `text` in random letter case, with the whitespace or BOM that a paste or a file leaves around
/// it.
pub fn with_random_case_and_padding(random: &mut Rng, text: &str) -> String {
    let recased: String = text
        .chars()
        .map(|c| pick(random, &[c.to_ascii_lowercase(), c.to_ascii_uppercase()]))
        .collect();
    let before = pick(random, &["", "", " ", "\t", "\u{a0}", "\u{feff}"]);
    let after = pick(random, &["", "", " ", "\n", "\r\n", "\u{a0}"]);
    format!("{before}{recased}{after}")
}

/// `text` with one to three characters inserted, removed or replaced.
pub fn with_typos(random: &mut Rng, text: &str) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=chars.len());
        let end = chars.len().min(start + random.usize(..2));
        chars.splice(start..end, awkward_text(random, 1).chars());
    }
    chars.into_iter().collect()
}

/// Splits `bytes` at random places, as a pipe may.
pub fn random_chunks<'a>(random: &mut Rng, mut bytes: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = random.usize(1..=bytes.len().max(1));
    let mut pieces = Vec::new();
    while !bytes.is_empty() {
        let length = random.usize(1..=longest.min(bytes.len()));
        pieces.push(bytes.split_off(..length).unwrap());
    }
    pieces
}

pub fn odd_value(random: &mut Rng) -> Value {
    let values = json!([
        null, true, false, 0, -1, i64::MIN, u64::MAX, 1e300, "", "é{\u{0}'", "𝄞".repeat(1500),
        [], [null], {}, {"": {}}, "session/resume", "thread/resume", "turn/start", "session/list"
    ]);
    pick(random, values.as_array().unwrap())
}

/// Replaces about one in `rarity` of the values, at any depth.
pub fn mutate(value: &mut Value, rarity: u8, random: &mut Rng) {
    match value {
        _ if random.u8(..rarity) == 0 => *value = odd_value(random),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| mutate(item, rarity, random)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| mutate(field, rarity, random)),
        _ => {}
    }
}

#[track_caller]
pub fn assert_no_control_characters(line: &str) {
    let acts = |c: char| (c.is_control() && c != '\t') || "\u{2028}\u{202e}\u{feff}".contains(c);
    assert!(!line.contains(acts), "{line:?}");
}
