//! Applies the rules to one line, under whatever prefixes other tools have put before it.

use std::iter::successors;
use std::sync::LazyLock;

use super::pattern::{Pairs, Pattern, matches};
use super::rules::{HINTS, Kind, Meaning, RULES};

/// How much of a line is matched. The words that mark an error come early, though maybe after a
/// long path.
const EXAMINED_BYTES: usize = 500;
const MAX_PREFIXES: usize = 4;

static PATTERNS: LazyLock<Vec<(Pattern, Meaning)>> = LazyLock::new(|| {
    let rule = |&(meaning, patterns): &(Meaning, &'static [&'static str])| {
        patterns
            .iter()
            .map(move |text| (Pattern::new(text), meaning))
    };
    RULES.iter().flat_map(rule).collect()
});
static HINT_PATTERNS: LazyLock<Vec<Pattern>> =
    LazyLock::new(|| HINTS.iter().copied().map(Pattern::new).collect());

pub fn meaning_of(line: &str) -> Meaning {
    let line = line[..line.floor_char_boundary(EXAMINED_BYTES)].trim_start();
    let pairs = Pairs::of(line);
    let mut forms = [line; MAX_PREFIXES + 1];
    let mut count = 1;
    while let Some(rest) = without_prefix(forms[count - 1]).filter(|_| count < forms.len()) {
        forms[count] = rest;
        count += 1;
    }
    for (pattern, meaning) in PATTERNS.iter() {
        if pattern.may_match(&pairs) && forms[..count].iter().any(|form| pattern.matches(form)) {
            return *meaning;
        }
    }
    let is_hint =
        |hint: &Pattern| hint.may_match(&pairs) && hint.matches(&line.to_ascii_lowercase());
    if HINT_PATTERNS.iter().any(is_hint) {
        Meaning::Sign(Kind::Hint, 1, 2)
    } else {
        Meaning::Nothing
    }
}

/// Whether `line` is only a file's path, as linters print it above that file's problems.
pub fn is_path(line: &str) -> bool {
    let is_path =
        |text: &str| !text.contains(' ') && text.contains(['/', '\\']) && text.contains('.');
    is_path(line) || without_prefix(line).is_some_and(is_path)
}

/// Whether `line` gives a line and column, and leaves the file to a path above it.
pub fn lacks_path(line: &str) -> bool {
    successors(Some(line.trim_start()), |line| without_prefix(line))
        .take(MAX_PREFIXES + 1)
        .any(|form| matches("#:# *", form))
}

/// Whether two lines start a diagnostic, though neither says so alone. rustc and Ruff put the place
/// below the message, and Biome puts the severity below the place.
pub fn is_diagnostic(first: &str, second: &str) -> bool {
    if second.contains("--> ") && matches("*--> ~:#:#", second) {
        let is_error = matches!(meaning_of(first), Meaning::Sign(Kind::Error, ..));
        is_error || matches("~# *", first) && first.starts_with(|c: char| c.is_ascii_uppercase())
    } else {
        first.ends_with('━') && (second.contains("  × ") || second.contains("  ✖ "))
    }
}

/// Strips one time, tag, level or task name, as Docker, Compose, Turborepo and loggers add.
fn without_prefix(line: &str) -> Option<&str> {
    let (first, rest) = line.split_at(line.bytes().position(|byte| byte.is_ascii_whitespace())?);
    let rest = rest.trim_start();
    let is_time = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.contains(['.', ':', '-', '/'])
            && word
                .chars()
                .all(|c| c.is_ascii_digit() || ".,:-/TZ".contains(c))
    };
    let is_task = |word: &str| {
        let name = word
            .strip_suffix(':')
            .and_then(|word| word.rsplit_once(':'));
        name.is_some_and(|(_, task)| task.starts_with(|c: char| c.is_ascii_lowercase()))
    };
    if line.starts_with('[') {
        let (_, rest) = line.split_once(']')?;
        Some(rest.trim_start_matches(':').trim_start())
    } else if matches!(first, "Error:" | "Warning:" | "remote:" | "│")
        || matches("\\##", first)
        || is_time(first)
        || is_task(first)
    {
        Some(rest)
    } else if first.starts_with(|c: char| c.is_ascii_alphabetic()) {
        let after_task = || {
            let (task, rest) = rest.split_once(' ')?;
            (first.contains('/') && !first.contains(':') && task.ends_with(':')).then_some(rest)
        };
        rest.strip_prefix("| ")
            .or_else(after_task)
            .map(str::trim_start)
    } else {
        None
    }
}
