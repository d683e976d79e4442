//! `stib actions watch --wait`: a watch that blocks, and shows its progress on stdout.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::screen::Screen;
use crate::cli::commands::waits::foreground::{Foreground, ProgressView};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::output::{Output, note};
use crate::client::failure::WATCH_UNSUCCESSFUL;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::logs::log_report::LogLimits;
use crate::sources::github::actions::record::Details;
use crate::sources::github::actions::report;
use crate::sources::github::actions::target::Input;
use crate::sources::github::actions::view::rows::{self, Logs};
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys;

const LOGS: LogLocation = LogLocation::Temporary("stib-actions-");

struct TerminalView {
    output: Output,
    symbols: &'static Symbols,
    /// `None` where the output is a pipe, or JSON.
    screen: Option<Screen>,
    /// The last line printed about each run, job and gate.
    printed_lines: BTreeMap<String, String>,
}

impl ProgressView for TerminalView {
    fn show(&mut self, details: &Details) {
        if let Some(screen) = &mut self.screen {
            return screen.show(rows::live(details, 1, self.symbols));
        }
        let now = report::state_lines(details);
        for (subject, line) in now
            .iter()
            .filter(|(subject, line)| self.printed_lines.get(subject) != Some(line))
        {
            match self.output.json && details.gates.iter().any(|gate| gate.key == *subject) {
                true => note(line),
                false => self.output.print_text(line),
            }
        }
        self.printed_lines = now.into_iter().collect();
    }

    fn animate(&mut self) -> Option<Duration> {
        self.screen.as_mut()?.animate()
    }

    fn wakeup_fd(&self) -> Option<BorrowedFd<'_>> {
        self.screen.as_ref().map(Screen::wakeup_fd)
    }
}

pub fn watch(input: Input, output: Output) -> Outcome {
    let symbols = Symbols::for_terminal(&sys::variable);
    let screen = Screen::of_stdout().filter(|_| !output.json);
    let is_drawn = screen.is_some();
    let mut foreground = Foreground::new(TerminalView {
        output,
        symbols,
        screen,
        printed_lines: BTreeMap::new(),
    })?;
    let target = foreground.resolve(&input)?;
    let watcher = foreground.watcher(&target, input)?;
    if !is_drawn {
        output.print_text(&format!("watching {}", target.description()));
    }
    foreground.view().show(&Details::of(&target));
    let record = foreground.follow(&target, watcher, &LOGS);
    let text = match foreground.view().screen.take() {
        // Logs go below the panel, where long lines stay whole and can be copied.
        Some(screen) => {
            screen.finish(rows::settled(&record, Logs::None, symbols));
            let explanation = report::explanation(&record, LogLimits::ALL);
            lines(explanation.iter().map(|line| symbols.legible(line)))
        }
        None => format!("\n{}", report::whole_report(&record)),
    };
    Ok(Printed::new(&record, text).exit_if(!record.is_success(), WATCH_UNSUCCESSFUL))
}
