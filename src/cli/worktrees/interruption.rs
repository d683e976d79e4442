//! Putting off Ctrl-C and its like until a half-made worktree has been taken back.

use std::io::{self, Read, Seek};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;

use crate::sys::{Context, process};

const PAUSE: Duration = Duration::from_millis(3);
/// Of a failed command's output, the last lines are shown.
const LINES: usize = 20;

pub struct Interruption {
    /// The signal that has come, or 0.
    signal: Arc<AtomicUsize>,
    is_over: Arc<AtomicBool>,
}

impl Interruption {
    pub fn defer() -> io::Result<Self> {
        let this = Self {
            signal: Arc::default(),
            is_over: Arc::default(),
        };
        let ignored = ignored_signals();
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
            if ignored & (1 << (signal - 1)) == 0 {
                flag::register_conditional_default(signal, Arc::clone(&this.is_over))?;
                flag::register_usize(signal, Arc::clone(&this.signal), signal as usize)?;
            }
        }
        Ok(this)
    }

    pub fn check(&self) -> io::Result<()> {
        match self.signal.load(SeqCst) {
            0 => Ok(()),
            _ => Err(io::Error::other("interrupted")),
        }
    }

    /// Runs a command that may take long, and ends it with all that it started if a signal comes.
    pub fn run(&self, command: &mut Command) -> io::Result<()> {
        self.check()?;
        // A pipe would stay open for as long as anything runs that a hook has left in the background.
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
            std::thread::sleep(PAUSE);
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
            match &lines[lines.len().saturating_sub(LINES)..] {
                [] => status.to_string(),
                last => format!("{} ({status})", last.join("\n")),
            },
        ))
    }
}

impl Drop for Interruption {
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

/// Each process is stopped before its children are listed, so that it can start no more.
fn kill_tree(pid: i32) {
    let Some(own) = process::stat(pid) else {
        return;
    };
    process::signal(own.id, Signal::STOP);
    let children: Vec<_> = process::all().filter(|stat| stat.parent == pid).collect();
    children.iter().for_each(|child| kill_tree(child.id.pid));
    process::signal(own.id, Signal::KILL);
}
