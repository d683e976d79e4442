//! Keeps what is typed from moving the cursor under a card that is redrawn in place.

use std::io::stdout;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use crate::sys::descriptors::await_readable;

const ECHOES: LocalModes = LocalModes::ECHO.union(LocalModes::ECHONL);

/// What has become of the terminal since it was last claimed.
#[derive(PartialEq)]
pub enum Claim {
    Unchanged,
    /// Others may have written to it.
    Taken,
    /// The shell has it, and this job goes on in the background.
    Lost,
}

pub struct Keyboard {
    /// Never read: a Ctrl-Z stays pending until the echo is back, and then has its usual effect.
    suspension: SignalFd,
    /// The modes to put back.
    found: Option<Termios>,
    was_taken: bool,
}

/// With SIGTTOU, which would stop a job that restores the modes just after it has lost the terminal.
fn held_signals() -> SigSet {
    Signal::SIGTSTP | Signal::SIGTTOU
}

impl Keyboard {
    pub fn new() -> Option<Self> {
        Some(Self {
            suspension: SignalFd::with_flags(&held_signals(), SfdFlags::SFD_CLOEXEC).ok()?,
            found: None,
            was_taken: false,
        })
    }

    /// Can be read once a claim is due.
    pub fn source(&self) -> BorrowedFd<'_> {
        self.suspension.as_fd()
    }

    /// Turns the echo off, if this job is in the foreground. After Ctrl-Z it returns once resumed.
    pub fn claim(&mut self) -> Claim {
        if await_readable(&[self.source()], Duration::ZERO) {
            self.release();
        }
        let is_ours = tcgetpgrp(stdout()) == Ok(getpgrp());
        match tcgetattr(stdout()).ok().filter(|_| is_ours) {
            Some(mut modes) if self.found.is_none() || modes.local_modes.intersects(ECHOES) => {
                let _ = held_signals().thread_block();
                (self.found, self.was_taken) = (Some(modes.clone()), true);
                modes.local_modes -= ECHOES;
                let _ = tcsetattr(stdout(), OptionalActions::Now, &modes);
                Claim::Taken
            }
            None if self.was_taken => Claim::Lost,
            _ => Claim::Unchanged,
        }
    }

    fn release(&mut self) {
        // Modes that a shell has set meanwhile are its own business.
        if let (Some(found), Ok(now)) = (self.found.take(), tcgetattr(stdout()))
            && now.local_modes == found.local_modes - ECHOES
        {
            let _ = tcsetattr(stdout(), OptionalActions::Now, &found);
        }
        let _ = held_signals().thread_unblock();
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.release();
    }
}
