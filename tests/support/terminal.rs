//! A terminal for tests of full-screen output. Each has a tmux server of its own.

use crate::support::shell::{Shell, eventually, quote};

pub struct Terminal(Shell);

impl Terminal {
    /// Runs `script`, and then shows its exit status.
    pub fn open(shell: &Shell, (columns, rows): (u16, u16), script: &str) -> Self {
        let terminal = Self(shell.clone());
        terminal.tmux(&format!(
            "-f /dev/null new-session -d -x {columns} -y {rows} sh -c {}",
            quote(&format!("{script}; echo \"exit $?\"; exec cat"))
        ));
        terminal
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &str) -> String {
        self.0.run(&format!("tmux -u -S ~/tmux {arguments}"))
    }

    /// The text on the screen, including the lines that have scrolled off.
    pub fn screen(&self) -> String {
        self.tmux("capture-pane -p -S -")
    }

    #[track_caller]
    pub fn until(&self, holds: impl Fn(&str) -> bool) -> String {
        eventually(|| match self.screen() {
            screen if holds(&screen) => Ok(screen),
            screen => Err(Screen(screen)),
        })
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        self.until(|screen| screen.contains(text))
    }

    /// Waits until the line with `text` has shown three of the spinner's frames.
    #[track_caller]
    pub fn await_spinning(&self, text: &str) {
        let mut frames = std::collections::BTreeSet::new();
        eventually(|| {
            let screen = self.screen();
            let lines = screen.lines().filter(|line| line.contains(text));
            frames.extend(lines.filter_map(|line| line.chars().find(|c| ('⠁'..='⣿').contains(c))));
            (frames.len() >= 3).then_some(()).ok_or(Screen(screen))
        });
    }

    pub fn press(&self, key: &str) {
        self.tmux(&format!("send-keys {key}"));
    }

    pub fn enter(&self, text: &str) {
        self.tmux(&format!("send-keys -l {}", quote(text)));
        self.press("Enter");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.0.try_run("tmux -S ~/tmux kill-server");
    }
}

/// Prints a screen with its line breaks in a failure's message.
struct Screen(String);

impl std::fmt::Debug for Screen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n{}", self.0)
    }
}
