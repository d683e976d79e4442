//! Delaying Ctrl-C and other terminating signals until a half-made worktree has been removed.

use std::io::{self, Read, Seek};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;

use crate::sys::{Context, process};

const POLL_INTERVAL: Duration = Duration::from_millis(3);
/// How many lines are shown from the end of a failed command's output.
const ERROR_LINES: usize = 20;

/// Catches terminating signals. When the guard is dropped, a caught signal has its default effect.
pub struct SignalGuard {
    /// The signal that was caught, or 0.
    signal: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
}

impl SignalGuard {
    pub fn defer() -> io::Result<Self> {
        let guard = Self {
            signal: Arc::default(),
            is_over: Arc::default(),
        };
        let ignored = ignored_signals();
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            if ignored & (1 << (signal - 1)) == 0 {
                flag::register_conditional_default(signal, Arc::clone(&guard.is_over))?;
                flag::register_usize(signal, Arc::clone(&guard.signal), signal as usize)?;
            }
        }
        Ok(guard)
    }

    /// Fails if a signal has been caught.
    pub fn check(&self) -> io::Result<()> {
        match self.signal.load(SeqCst) {
            0 => Ok(()),
            _ => Err(io::Error::other("interrupted")),
        }
    }

    /// Runs a command that may take long. If a signal arrives, kills the command and its
    /// descendants.
    pub fn run(&self, command: &mut Command) -> io::Result<()> {
        self.check()?;
        // The output goes to a file, because a pipe would stay open as long as any background
        // process that a git hook has started.
        let mut output = tempfile::tempfile().context("cannot make a temporary file")?;
        command
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?);
        let mut child = command.spawn().context("cannot run git")?;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if self.check().is_err() => kill_tree(child.id().cast_signed()),
                None => {}
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        if status.success() {
            return Ok(());
        }
        let mut bytes = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.trim().lines().collect();
        Err(io::Error::other(
            match &lines[lines.len().saturating_sub(ERROR_LINES)..] {
                [] => status.to_string(),
                last => format!("{} ({status})", last.join("\n")),
            },
        ))
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        self.is_over.store(true, SeqCst);
        if let Ok(signal @ 1..) = i32::try_from(self.signal.load(SeqCst)) {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

/// A mask of the signals that the caller wants ignored, as `nohup` does.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or(0)
}

/// Kills a process and its descendants. Each is stopped before its children are listed, so that it
/// can start no more.
fn kill_tree(pid: i32) {
    let Some(own) = process::stat(pid) else {
        return;
    };
    process::signal(own.id, Signal::STOP);
    let children: Vec<_> = process::all().filter(|stat| stat.parent == pid).collect();
    children.iter().for_each(|child| kill_tree(child.id.pid));
    process::signal(own.id, Signal::KILL);
}
