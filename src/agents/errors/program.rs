//! Error messages for an agent program that fails to start or exits.

use std::time::Duration;

use super::provider::mentions;
use crate::model::time::format_duration;
use crate::model::wait::run::Exit;

/// How long an agent may take to open its conversation. A launcher may have to download it first.
pub const OPENING_TIME: Duration = Duration::from_secs(300);
/// The phrases with which command-line parsers reject a flag or a subcommand.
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
    /// The message for an agent that does not understand what Stib sends it.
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

/// Says how a program ended, with the last line of its stderr.
pub fn obituary(program: &str, exit: &Exit, stderr: &str) -> String {
    match stderr.lines().last() {
        Some(last_words) => format!("{program} ended ({exit}): {last_words}"),
        None => format!("{program} ended ({exit})"),
    }
}

/// The message for an agent that has not opened its conversation within [`OPEN_TIMEOUT`].
pub fn never_opened(program: &str) -> String {
    format!(
        "{program} has not opened the conversation in {}. Start it in your shell to see what it waits for",
        format_duration(OPENING_TIME)
    )
}
