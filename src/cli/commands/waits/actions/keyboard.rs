//! Turning the terminal's echo off, so that typing does not move the cursor under a panel that is
//! redrawn in place.

use std::io::stdout;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use crate::sys::descriptors::await_readable;

const ECHOES: LocalModes = LocalModes::ECHO.union(LocalModes::ECHONL);

/// How this job's control of the terminal has changed since the last `take_control`.
#[derive(PartialEq)]
pub enum Control {
    Unchanged,
    /// This job has just got the terminal, and other programs may have written to it.
    Taken,
    /// The shell has the terminal, and this job continues in the background.
    Lost,
}

pub struct Keyboard {
    /// Becomes readable on Ctrl-Z. It is never read, so the signal stays pending until the echo is
    /// restored, and then has its default effect.
    suspension: SignalFd,
    /// The terminal modes to restore.
    saved_modes: Option<Termios>,
    was_taken: bool,
}

/// The signals that are blocked while the echo is off. SIGTTOU would otherwise stop a job that
/// restores the modes just after it has lost the terminal.
fn blocked_signals() -> SigSet {
    Signal::SIGTSTP | Signal::SIGTTOU
}

impl Keyboard {
    pub fn new() -> Option<Self> {
        Some(Self {
            suspension: SignalFd::with_flags(&blocked_signals(), SfdFlags::SFD_CLOEXEC).ok()?,
            saved_modes: None,
            was_taken: false,
        })
    }

    /// A descriptor that becomes readable when `take_control` should be called.
    pub fn wakeup_fd(&self) -> BorrowedFd<'_> {
        self.suspension.as_fd()
    }

    /// Turns the echo off, if this job is in the foreground. After Ctrl-Z, this blocks until the
    /// job is resumed.
    pub fn take_control(&mut self) -> Control {
        if await_readable(&[self.wakeup_fd()], Duration::ZERO) {
            self.release();
        }
        let is_ours = tcgetpgrp(stdout()) == Ok(getpgrp());
        match tcgetattr(stdout()).ok().filter(|_| is_ours) {
            Some(mut modes)
                if self.saved_modes.is_none() || modes.local_modes.intersects(ECHOES) =>
            {
                let _ = blocked_signals().thread_block();
                (self.saved_modes, self.was_taken) = (Some(modes.clone()), true);
                modes.local_modes -= ECHOES;
                let _ = tcsetattr(stdout(), OptionalActions::Now, &modes);
                Control::Taken
            }
            None if self.was_taken => Control::Lost,
            _ => Control::Unchanged,
        }
    }

    fn release(&mut self) {
        // If the shell has changed the modes meanwhile, they are left alone.
        if let (Some(saved_modes), Ok(now)) = (self.saved_modes.take(), tcgetattr(stdout()))
            && now.local_modes == saved_modes.local_modes - ECHOES
        {
            let _ = tcsetattr(stdout(), OptionalActions::Now, &saved_modes);
        }
        let _ = blocked_signals().thread_unblock();
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.release();
    }
}
