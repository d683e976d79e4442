//! Switching the terminal to full-screen raw mode, and restoring it.

use std::io;
use std::mem::ManuallyDrop;

use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{EnterAlternateScreen, enable_raw_mode};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::SIGTSTP;

/// The terminal in full-screen mode. ratatui's own `Drop` is skipped, since it panics if the
/// terminal has hung up.
pub struct Screen(ManuallyDrop<DefaultTerminal>);

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let screen = Self(ManuallyDrop::new(ratatui::try_init()?));
        // Without bracketed paste, pasted text would be taken for key commands.
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(paint).map(drop)
    }

    /// Clears the screen, so that the next draw repaints all of it.
    pub fn clear(&mut self) -> io::Result<()> {
        let area = self.0.size()?.into();
        self.0.resize(area)
    }

    /// Suspends the program, as Ctrl-Z does, and returns once the shell has resumed it.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore()?;
        signal_hook::low_level::raise(SIGTSTP)?;
        self.resume()
    }

    /// Runs `work` on the ordinary screen, and stays there until [`Self::resume`]. Afterwards keys
    /// are read singly again.
    pub fn leave_for(&mut self, work: impl FnOnce()) -> io::Result<()> {
        restore()?;
        work();
        enable_raw_mode()
    }

    pub fn resume(&mut self) -> io::Result<()> {
        enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        self.clear()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = restore();
    }
}

fn restore() -> io::Result<()> {
    ratatui::try_restore()?;
    execute!(io::stdout(), DisableBracketedPaste, Show)
}
