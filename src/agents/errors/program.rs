//! Error messages for an agent program that fails to start or exits.

use std::time::Duration;

use super::provider::mentions;
use crate::model::time::format_duration;
use crate::model::wait::exit::Exit;

/// How long an agent may take to open its conversation. A launcher may have to download it first.
pub const OPEN_TIMEOUT: Duration = Duration::from_secs(300);
/// The phrases with which command-line parsers reject a flag or a subcommand.
const NOT_PARSED: &[&str] = &[
    "unknown option",
    "unexpected argument",
    "unrecognized subcommand",
];

/// An agent program, and the release of it that Stib is tested with.
pub struct TestedRelease {
    pub name: &'static str,
    pub version: &'static str,
}

impl TestedRelease {
    /// The message for an agent that does not understand what Stib sends it.
    pub fn mismatch(&self, why: &str) -> String {
        format!(
            "{} may be too old or too new for this Stib, which is tested with {}. Check its \
             arguments, or update the older of the two. The cause: {why}",
            self.name, self.version
        )
    }

    pub fn exit_report(&self, program: &str, exit: &Exit, stderr: &str) -> String {
        match stderr.lines().find(|line| mentions(line, NOT_PARSED)) {
            Some(refusal) if matches!(exit, Exit::Status(1 | 2)) => self.mismatch(refusal),
            _ => exit_report(program, exit, stderr),
        }
    }
}

/// Says how a program ended, with the last line of its stderr.
pub fn exit_report(program: &str, exit: &Exit, stderr: &str) -> String {
    match stderr.lines().last() {
        Some(stderr_tail) => format!("{program} ended ({exit}): {stderr_tail}"),
        None => format!("{program} ended ({exit})"),
    }
}

/// The message for an agent that has not opened its conversation within [`OPEN_TIMEOUT`].
pub fn never_opened(program: &str) -> String {
    format!(
        "{program} has not opened the conversation in {}. Start it in your shell to see what it waits for",
        format_duration(OPEN_TIMEOUT)
    )
}
