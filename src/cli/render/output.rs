//! Printing, as text or as JSON.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::styling::{AnsiColor, Style};

use serde_json::{Value, json};

use crate::cli::outcome::{Outcome, Printed};
use crate::client::failure::FAILED;
use crate::model::text::clean;
use crate::sys;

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
    /// Prints one result. A verb that streams calls this many times.
    pub fn print(self, printed: &Printed) {
        match self.json {
            true => write_line(&json!({"data": printed.data}).to_string()),
            false => self.print_text(&printed.text),
        }
    }

    /// Prints `object` as it is with `--json`, and else nothing.
    pub fn print_object(self, object: &Value) {
        if self.json {
            write_line(&object.to_string());
        }
    }

    /// Prints text, or nothing with `--json`.
    pub fn print_text(self, text: &str) {
        if !self.json && !text.is_empty() {
            write_line(text);
        }
    }

    /// Prints a verb's result or error, and returns the exit code.
    pub fn finish(self, outcome: Outcome) -> ExitCode {
        match &outcome {
            Ok(printed) if printed.is_printed => {}
            Ok(printed) => self.print(printed),
            Err(failure) if self.json => write_line(&json!({"error": failure.error}).to_string()),
            Err(failure) => print_to_stderr(BAD, &failure.error.code, &failure.error.message),
        }
        ExitCode::from(outcome.map_or_else(|failure| failure.exit, |printed| printed.exit))
    }
}

/// Prints a notice on stderr, so that stdout holds only the result.
pub fn note(message: &str) {
    print_to_stderr(NOTABLE, "note", message);
}

fn print_to_stderr(style: Style, label: &str, message: &str) {
    // If stderr fails, there is nowhere left to report that.
    let _ = writeln!(
        anstream::stderr(),
        "stib: {}: {}",
        paint(style, label),
        clean(message)
    );
}

/// Whether stdout's reader has closed the pipe, so that a verb that streams should end.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

/// Writes a line to stdout. A closed pipe says nothing about the verb's outcome, so it does not
/// change the exit code.
fn write_line(text: &str) {
    match anstream::stdout().write_all(format!("{text}\n").as_bytes()) {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Ordering::Relaxed)
        }
        Err(error) => {
            print_to_stderr(
                BAD,
                "IO_ERROR",
                &format!("cannot write the output: {error}"),
            );
            std::process::exit(FAILED.into());
        }
    }
}

/// Whether stdout is a terminal that can move its cursor.
pub fn can_redraw() -> bool {
    std::io::stdout().is_terminal() && sys::variable("TERM").as_deref() != Some("dumb")
}
