//! A watch's panel at the bottom of the terminal, redrawn in place.

use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};

use super::keyboard::{Control, Keyboard};
use crate::cli::render::layout::terminal_size;
use crate::cli::render::output::can_redraw;
use crate::sources::github::actions::view::Panel;
use crate::sources::github::actions::view::draw::{FRAME_TIME, framed};
use crate::sys::clock::wall_time;

const MAX_WIDTH: usize = 80;
const DEFAULT_HEIGHT: usize = 24;

/// The width that a panel may take, and the terminal's columns and rows.
pub fn size() -> (usize, usize, usize) {
    let (columns, rows) = terminal_size().unwrap_or((MAX_WIDTH, DEFAULT_HEIGHT));
    (columns.min(MAX_WIDTH), columns, rows)
}

pub struct Screen {
    keyboard: Keyboard,
    has_colour: bool,
    panel: Option<Panel>,
    drawn: Vec<String>,
    drawn_width: usize,
}

impl Screen {
    /// `None` unless stdout is a terminal that can move its cursor.
    pub fn of_stdout() -> Option<Self> {
        can_redraw().then(Keyboard::new)?.map(|keyboard| Self {
            keyboard,
            has_colour: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
            panel: None,
            drawn: Vec::new(),
            drawn_width: 0,
        })
    }

    pub fn show(&mut self, panel: Panel) {
        self.panel = Some(panel);
        self.refresh();
    }

    /// Draws the final panel, even if the job is in the background.
    pub fn finish(mut self, panel: Panel) {
        self.show(panel);
        self.draw();
    }

    /// A descriptor that becomes readable when [`Self::animate`] should be called early.
    pub fn wakeup_fd(&self) -> BorrowedFd<'_> {
        self.keyboard.wakeup_fd()
    }

    /// Redraws the panel, and returns the time until the next frame if anything spins.
    pub fn animate(&mut self) -> Option<Duration> {
        let is_moving = self.panel.as_ref()?.is_moving();
        self.refresh();
        let into_frame =
            wall_time().as_millisecond().unsigned_abs() % FRAME_TIME.as_millis() as u64;
        is_moving.then(|| FRAME_TIME - Duration::from_millis(into_frame))
    }

    fn refresh(&mut self) {
        let control = self.keyboard.take_control();
        // The old panel is no longer just above the cursor, so start a new one.
        if control != Control::Unchanged {
            self.drawn.clear();
        }
        if control != Control::Lost {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let Some(panel) = &self.panel else { return };
        let (width, columns, rows) = size();
        let mut lines = framed(panel, width, wall_time());
        // The cursor cannot go back to what has scrolled off the top.
        let bottom = lines.pop();
        lines.truncate(rows.saturating_sub(2));
        lines.extend(bottom);
        if !self.has_colour {
            lines
                .iter_mut()
                .for_each(|line| *line = anstream::adapter::strip_str(line).to_string());
        }
        if lines == self.drawn {
            return;
        }
        // If the terminal has become narrower, it has wrapped each of the old lines.
        let mut text = match self.drawn.len() * self.drawn_width.div_ceil(columns) {
            0 => String::new(),
            up => format!("\r\x1b[{up}A"),
        };
        if width != self.drawn_width {
            text += "\x1b[J";
        }
        text += &(lines.join("\n") + "\n\x1b[J");
        // An error is ignored: a terminal that has closed sends SIGHUP, which ends the watch.
        let mut stdout = io::stdout().lock();
        let _ = stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush());
        (self.drawn, self.drawn_width) = (lines, width);
    }
}
