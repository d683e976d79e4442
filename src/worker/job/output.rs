//! A job's output: it goes to the log, and its lines are matched. Nothing here ever blocks the job.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use crate::model::delivery::event::EventKind;
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::model::time::format_duration;
use crate::sources::job::log::LogWriter;
use crate::sources::job::options::Patterns;
use crate::sources::job::unsent::Unsent;
use crate::sources::lines::{Blocks, CarriageReturn};
use crate::worker::output::Tail;

const READ_BYTES: usize = 128 * 1024;
/// The most that a pipe may hold. A job gets such a pipe once it has written that much, since the
/// kernel limits the total of one person's pipes.
const LARGE_PIPE_BYTES: usize = 1024 * 1024;
/// How long output gathers in a large pipe. Waking this process for each write would slow the job.
const GATHERING_TIME: Duration = Duration::from_micros(400);

pub struct Output {
    source: Option<File>,
    buffer: Vec<u8>,
    total_bytes: usize,
    has_large_pipe: bool,
    gathers_until: Option<Instant>,
    pub log: LogWriter,
    /// The end of what the log could not take since it last took anything, and the latest reason.
    pub unwritten: Tail,
    pub log_error: Option<io::Error>,
    recent: Tail,
    patterns: Patterns,
    blocks: Blocks,
    quiet_for: Option<Duration>,
    /// `None` once this silence has made its event.
    quiet_at: Option<Instant>,
}

impl Output {
    pub fn new(
        source: OwnedFd,
        log: LogWriter,
        patterns: Patterns,
        quiet_for: Option<Duration>,
    ) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&source, true)?;
        Ok(Self {
            source: Some(source.into()),
            buffer: vec![0; READ_BYTES],
            total_bytes: 0,
            has_large_pipe: false,
            gathers_until: None,
            log,
            unwritten: Tail::default(),
            log_error: None,
            recent: Tail::default(),
            patterns,
            blocks: Blocks::new(CarriageReturn::Redraws),
            quiet_for,
            quiet_at: quiet_for.map(|quiet| Instant::now() + quiet),
        })
    }

    /// The descriptor to wait on. `None` while output gathers, and after its end.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.source
            .as_ref()
            .filter(|_| self.gathers_until.is_none())
            .map(File::as_fd)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.gathers_until.or(self.quiet_at)
    }

    pub fn stop_noting_silence(&mut self) {
        (self.quiet_for, self.quiet_at) = (None, None);
    }

    pub fn has_ended(&self) -> bool {
        self.source.is_none()
    }

    /// Takes what has been written, up to what a pipe holds, and returns whether there was any.
    pub fn read(&mut self, unsent: &mut Unsent) -> bool {
        let (before, mut buffer) = (self.total_bytes, std::mem::take(&mut self.buffer));
        let mut is_drained = false;
        while !is_drained
            && self.total_bytes - before < LARGE_PIPE_BYTES
            && let Some(source) = &mut self.source
        {
            match source.read(&mut buffer) {
                Ok(length @ 1..) => {
                    self.take(&buffer[..length], unsent);
                    is_drained = self.has_large_pipe && length < READ_BYTES;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => is_drained = true,
                // A terminal that nothing has open any more gives an error.
                Ok(0) | Err(_) => self.source = None,
            }
        }
        self.buffer = buffer;
        let (now, has_read) = (Instant::now(), self.total_bytes > before);
        if (before..self.total_bytes).contains(&LARGE_PIPE_BYTES)
            && let Some(source) = &self.source
        {
            self.has_large_pipe =
                rustix::pipe::fcntl_setpipe_size(source, LARGE_PIPE_BYTES).is_ok();
        }
        self.gathers_until =
            (has_read && is_drained && self.has_large_pipe).then(|| now + GATHERING_TIME);
        if has_read {
            self.quiet_at = self.quiet_for.map(|quiet| now + quiet);
        } else if self.quiet_at.take_if(|at| *at <= now).is_some() {
            let quiet = format_duration(self.quiet_for.unwrap_or_default());
            let text = format!(
                "has written nothing for {quiet}, and runs on\n{}",
                self.last_line()
            );
            unsent.push_if_room(EventKind::Notice, text.trim_end().into());
        }
        has_read
    }

    fn take(&mut self, bytes: &[u8], unsent: &mut Unsent) {
        self.total_bytes += bytes.len();
        self.recent.feed(bytes);
        self.write_log(bytes);
        if self.patterns.ready.is_some() || self.patterns.each.is_some() {
            self.blocks
                .feed(bytes, |block| search(&mut self.patterns, block, unsent));
        }
    }

    fn write_log(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.log.write(bytes) {
                Ok(length) => {
                    (bytes, self.unwritten) = (&bytes[length..], Tail::default());
                }
                Err(error) => {
                    self.log_error = Some(error);
                    return self.unwritten.feed(bytes);
                }
            }
        }
    }

    /// Matches a last line that has no line break.
    pub fn finish(&mut self, unsent: &mut Unsent) {
        self.blocks
            .finish(|block| search(&mut self.patterns, block, unsent));
    }

    pub fn last_line(&mut self) -> String {
        let lines = self.recent.bytes().rsplit(|byte| *byte == b'\n');
        let last = lines
            .map(|line| CarriageReturn::Redraws.clean(line))
            .find(|line| !line.is_empty());
        shorten(&last.unwrap_or_default(), LABEL_CHARS)
    }
}

/// Makes the events of a block's lines, in their order. A line that both patterns match makes one.
fn search(patterns: &mut Patterns, block: &[u8], unsent: &mut Unsent) {
    let mut ready = patterns
        .ready
        .as_ref()
        .and_then(|ready| ready.matches(block).next());
    patterns.ready.take_if(|_| ready.is_some());
    let lines = patterns.each.iter().flat_map(|each| each.matches(block));
    for (line, end) in lines
        .map(|(line, end)| (Some(line), end))
        .chain([(None, usize::MAX)])
    {
        if let Some((ready_line, ready_end)) = ready.take_if(|(_, ready_end)| *ready_end <= end) {
            unsent.is_server = true;
            unsent.push(
                EventKind::Notice,
                format!("is ready, and runs on\n{ready_line}"),
            );
            if ready_end == end {
                continue;
            }
        }
        line.into_iter()
            .for_each(|line| unsent.push_if_room(EventKind::Output, line));
    }
}
