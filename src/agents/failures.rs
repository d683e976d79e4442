//! The words for an agent's failure, and what its own words mean.

use serde_json::Value;

use super::wire::unix_time;
use crate::model::agent::Ending;
use crate::model::run::Exit;

const CONTEXT_FULL: &[&str] = &[
    "prompt is too long",
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
];
/// Not "usage limit" alone: Claude's passing 429 says "not your usage limit".
const QUOTA_SPENT: &[&str] = &[
    "usage_limit_reached",
    "usage limit reached",
    "you've hit your",
];
/// How command-line parsers refuse a flag or a subcommand.
const NOT_PARSED: &[&str] = &[
    "unknown option",
    "unexpected argument",
    "unrecognized subcommand",
];

/// An agent program, and the release of it that Stib is tested with.
pub struct Tested {
    pub name: &'static str,
    pub version: &'static str,
}

impl Tested {
    /// For an agent that does not understand what Stib asks of it.
    pub fn mismatch(&self, why: &str) -> String {
        format!(
            "{} may be too old or too new for this Stib, which is tested with {}. Check its \
             arguments, or update the older of the two. The cause: {why}",
            self.name, self.version
        )
    }

    pub fn obituary(&self, program: &str, exit: &Exit, stderr: &str) -> String {
        match stderr.lines().find(|line| mentions(line, NOT_PARSED)) {
            Some(refusal) if matches!(exit, Exit::Status(1 | 2)) => self.mismatch(refusal),
            _ => obituary(program, exit, stderr),
        }
    }
}

/// How a program ended, with the last line of its stderr.
pub fn obituary(program: &str, exit: &Exit, stderr: &str) -> String {
    match stderr.lines().last() {
        Some(last_words) => format!("{program} ended ({exit}): {last_words}"),
        None => format!("{program} ended ({exit})"),
    }
}

/// For agents that pass on their provider's error as text, and say no more about it.
pub fn ending_from_words(reason: &str) -> Ending {
    if mentions(reason, CONTEXT_FULL) {
        return Ending::ContextFull(reason.into());
    }
    if !mentions(reason, QUOTA_SPENT) {
        return Ending::Error(reason.into());
    }
    let quoted = reason.find('{').map(|start| &reason[start..]);
    let body = quoted.and_then(|body| serde_json::from_str::<Value>(body).ok());
    Ending::Quota {
        reason: reason.into(),
        resets_at: body.and_then(|body| unix_time(&body["error"]["resets_at"])),
    }
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}
