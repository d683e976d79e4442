//! Printing, as text or as JSON.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};

use serde_json::json;

use crate::cli::outcome::{Outcome, Printed};
use crate::client::failure::FAILED;
use crate::model::text::clean;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const ACTIVE: Style = AnsiColor::Cyan.on_default();

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// `text` in a style that shows only on a terminal.
pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints one result, of which a verb that streams has many.
    pub fn print(self, printed: &Printed) {
        match self.json {
            true => line(&json!({"data": printed.data}).to_string()),
            false => self.say(&printed.text),
        }
    }

    /// Prints text that JSON has no use for.
    pub fn say(self, text: &str) {
        if !self.json && !text.is_empty() {
            line(text);
        }
    }

    pub fn finish(self, outcome: Outcome) -> ExitCode {
        match &outcome {
            Ok(printed) => self.print(printed),
            Err(failure) if self.json => line(&json!({"error": failure.error}).to_string()),
            Err(failure) => remark(BAD, &failure.error.code, &failure.error.message),
        }
        ExitCode::from(outcome.map_or_else(|failure| failure.exit, |printed| printed.exit))
    }
}

/// Something that the caller should know, on stderr so that stdout stays the result.
pub fn note(message: &str) {
    remark(NOTABLE, "note", message);
}

fn remark(style: Style, label: &str, message: &str) {
    // There is nowhere left to report a failure of this.
    let _ = writeln!(
        anstream::stderr(),
        "stib: {}: {}",
        paint(style, label),
        clean(message)
    );
}

/// Whether stdout's reader has had enough, so that a verb that streams should end.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

/// A closed pipe says nothing about the verb's outcome, so it must not choose the exit code.
fn line(text: &str) {
    match anstream::stdout().write_all(format!("{text}\n").as_bytes()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Ordering::Relaxed)
        }
        Err(error) => {
            remark(
                BAD,
                "IO_ERROR",
                &format!("cannot write the output: {error}"),
            );
            std::process::exit(FAILED.into());
        }
    }
}
