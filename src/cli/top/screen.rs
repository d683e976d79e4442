//! The terminal, taken over and given back.

use std::io;
use std::mem::ManuallyDrop;

use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{EnterAlternateScreen, enable_raw_mode};
use ratatui::{DefaultTerminal, Frame};
use signal_hook::consts::SIGTSTP;

/// ratatui's own drop would panic over a terminal that has hung up.
pub struct Screen(ManuallyDrop<DefaultTerminal>);

impl Screen {
    pub fn take() -> io::Result<Self> {
        let screen = Self(ManuallyDrop::new(ratatui::try_init()?));
        // Else the letters of a pasted text would be taken for commands.
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.0.draw(paint).map(drop)
    }

    /// Forgets what is on the screen, so that all of it is drawn again.
    pub fn wipe(&mut self) -> io::Result<()> {
        let area = self.0.size()?.into();
        self.0.resize(area)
    }

    /// Returns once the shell has brought the program back.
    pub fn suspend(&mut self) -> io::Result<()> {
        give_back()?;
        signal_hook::low_level::raise(SIGTSTP)?;
        enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        self.wipe()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = give_back();
    }
}

fn give_back() -> io::Result<()> {
    ratatui::try_restore()?;
    execute!(io::stdout(), DisableBracketedPaste, Show)
}
