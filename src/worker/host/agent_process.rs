//! An agent's process and its three pipes.

use std::io;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::message_lines::MessageLines;
use crate::model::limits::ENTRY_BYTES;
use crate::worker::output::{Splitter, Tail};
use crate::worker::pipes::{NonblockingReader, PollSet, QueuedWriter};

pub enum OutputLine {
    Stdout(String),
    Stderr(String),
}

pub struct AgentProcess {
    /// `None` once the process has been reaped.
    pub pid: Option<Pid>,
    pub input: QueuedWriter,
    /// Whether to close the input once all queued text is written.
    pub closes_input_when_written: bool,
    stdout: (NonblockingReader, MessageLines),
    stderr: (NonblockingReader, Splitter),
    stderr_tail: Tail,
}

impl AgentProcess {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        // The host reaps the child, along with the orphans that it adopts.
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut input = QueuedWriter::default();
        input.attach(child.stdin.take())?;
        Ok(Self {
            pid: Some(Pid::from_child(&child)),
            input,
            closes_input_when_written: false,
            stdout: (
                NonblockingReader::new(child.stdout.take())?,
                MessageLines::default(),
            ),
            stderr: (
                NonblockingReader::new(child.stderr.take())?,
                Splitter::new(b'\n', ENTRY_BYTES),
            ),
            stderr_tail: Tail::default(),
        })
    }

    pub fn add_to<'a>(&'a self, poll_set: &mut PollSet<'a>) {
        poll_set
            .read(self.stdout.0.fd())
            .read(self.stderr.0.fd())
            .write(self.input.fd());
    }

    /// Whether the process runs, or a child that it left running can still write to its pipes.
    pub fn is_open(&self) -> bool {
        self.pid.is_some() || self.stdout.0.fd().or(self.stderr.0.fd()).is_some()
    }

    pub fn flush(&mut self) {
        self.input.flush();
        if self.closes_input_when_written && self.input.fd().is_none() {
            self.input.close();
        }
    }

    /// The lines that have arrived. Once the process is reaped, an unfinished line counts too.
    pub fn read(&mut self) -> Vec<OutputLine> {
        let mut lines = Vec::new();
        let text = |line: &[u8]| String::from_utf8_lossy(line).into_owned();
        let ((stdout, out_lines), (stderr, error_lines)) = (&mut self.stdout, &mut self.stderr);
        stdout.read(|bytes| out_lines.feed(bytes, |line| lines.push(OutputLine::Stdout(line))));
        stderr.read(|bytes| {
            self.stderr_tail.feed(bytes);
            error_lines.feed(bytes, |line, _| lines.push(OutputLine::Stderr(text(line))));
        });
        if self.pid.is_none() {
            out_lines.finish(|line| lines.push(OutputLine::Stdout(line)));
            error_lines.finish(|line, _| lines.push(OutputLine::Stderr(text(line))));
        }
        lines
    }

    /// Takes the end of the process's stderr.
    pub fn stderr_tail(&mut self) -> String {
        std::mem::take(&mut self.stderr_tail).into_text()
    }

    pub fn terminate(&self) {
        // The process may have ended by itself.
        let _ = self.pid.map(|pid| kill_process_group(pid, Signal::TERM));
    }
}
