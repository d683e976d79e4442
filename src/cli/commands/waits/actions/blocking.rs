//! `stib actions watch --wait`.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::foreground::{Audience, Foreground};
use super::screen::Screen;
use crate::cli::Outcome;
use crate::cli::render::layout::lines;
use crate::cli::render::output::{Output, Printed, note};
use crate::client::failure::WATCH_UNSUCCESSFUL;
use crate::sources::github::actions::logs::location::LogLocation;
use crate::sources::github::actions::logs::log_report::Room;
use crate::sources::github::actions::record::Details;
use crate::sources::github::actions::report;
use crate::sources::github::actions::target::Input;
use crate::sources::github::actions::view::rows::{self, Logs};
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys;

const LOGS: LogLocation = LogLocation::Temporary("stib-actions-");

struct Progress {
    output: Output,
    symbols: &'static Symbols,
    /// `None` where the output is a pipe, or JSON.
    screen: Option<Screen>,
    /// The last line about each run, job and gate.
    said: BTreeMap<String, String>,
}

impl Audience for Progress {
    fn show(&mut self, details: &Details) {
        if let Some(screen) = &mut self.screen {
            return screen.show(rows::live(details, 1, self.symbols));
        }
        let now = report::state_lines(details);
        for (subject, line) in now
            .iter()
            .filter(|(subject, line)| self.said.get(subject) != Some(line))
        {
            match self.output.json && details.gates.iter().any(|gate| gate.key == *subject) {
                true => note(line),
                false => self.output.say(line),
            }
        }
        self.said = now.into_iter().collect();
    }

    fn animate(&mut self) -> Option<Duration> {
        self.screen.as_mut()?.animate()
    }

    fn source(&self) -> Option<BorrowedFd<'_>> {
        self.screen.as_ref().map(Screen::source)
    }
}

pub fn watch(input: Input, output: Output) -> Outcome {
    let symbols = Symbols::for_terminal(&sys::variable);
    let screen = Screen::of_stdout().filter(|_| !output.json);
    let is_drawn = screen.is_some();
    let mut foreground = Foreground::new(Progress {
        output,
        symbols,
        screen,
        said: BTreeMap::new(),
    })?;
    let target = foreground.resolve(&input)?;
    let watcher = foreground.watcher(&target, input)?;
    if !is_drawn {
        output.say(&format!("watching {}", target.description()));
    }
    foreground.audience().show(&Details::of(&target));
    let record = foreground.follow(&target, watcher, &LOGS);
    let text = match foreground.audience().screen.take() {
        // Logs go below the card, where long lines stay whole and can be copied.
        Some(screen) => {
            screen.finish(rows::settled(&record, Logs::None, symbols));
            let explanation = report::explanation(&record, Room::ALL);
            lines(explanation.iter().map(|line| symbols.legible(line)))
        }
        None => format!("\n{}", report::whole_report(&record)),
    };
    let exit = if record.is_success() {
        0
    } else {
        WATCH_UNSUCCESSFUL
    };
    Ok(Printed {
        exit,
        ..Printed::new(record, text)
    })
}
