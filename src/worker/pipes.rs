//! Non-blocking pipes and signals, for a worker's only thread.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

const CHUNK_BYTES: usize = 16 * 1024;
/// The capacity of the largest pipe, in chunks.
const FULL_PIPE: usize = 1024 * 1024 / CHUNK_BYTES;

/// The descriptors to wait on.
#[derive(Default)]
pub struct PollSet<'a>(Vec<PollFd<'a>>);

impl<'a> PollSet<'a> {
    pub fn read(&mut self, source: Option<BorrowedFd<'a>>) -> &mut Self {
        self.0
            .extend(source.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        self
    }

    pub fn write(&mut self, sink: Option<BorrowedFd<'a>>) -> &mut Self {
        self.0
            .extend(sink.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::OUT)));
        self
    }

    pub fn sleep(&mut self, until: Option<Instant>) -> io::Result<()> {
        let left = until.map(|until| until.saturating_duration_since(Instant::now()));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut self.0, left.as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn nonblocking(descriptor: impl Into<OwnedFd>) -> io::Result<File> {
    let descriptor = descriptor.into();
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    Ok(descriptor.into())
}

/// Reads a pipe or socket without blocking, until its end.
#[derive(Default)]
pub struct NonblockingReader {
    source: Option<File>,
    /// Whether the other end of a socket closed before it had read all that it was sent.
    pub was_reset: bool,
}

impl NonblockingReader {
    pub fn new(source: Option<impl Into<OwnedFd>>) -> io::Result<Self> {
        Ok(Self {
            source: source.map(nonblocking).transpose()?,
            was_reset: false,
        })
    }

    /// A reader that gets a byte each time one of `signals` arrives.
    pub fn for_signals(signals: &[i32]) -> io::Result<Self> {
        let (source, sink) = UnixStream::pair()?;
        for signal in signals {
            signal_hook::low_level::pipe::register(*signal, sink.try_clone()?)?;
        }
        Self::new(Some(source))
    }

    /// The descriptor to wait on. `None` after the end.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(File::as_fd)
    }

    /// Gives `take` the available bytes, up to a full pipe, and says whether there were any.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        let chunks = (0..FULL_PIPE).take_while(|_| self.read_chunk(&mut take));
        chunks.count() > 0
    }

    /// Like [`Self::read`], but reads one chunk only, for a slow `take`.
    pub fn read_chunk(&mut self, take: impl FnOnce(&[u8])) -> bool {
        let mut chunk = [0; CHUNK_BYTES];
        match self.source.as_mut().map(|file| file.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => {
                take(&chunk[..length]);
                return true;
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => return false,
            Some(Err(error)) => self.was_reset = error.kind() == io::ErrorKind::ConnectionReset,
            Some(Ok(0)) | None => {}
        }
        self.source = None;
        false
    }
}

/// Queues messages for a pipe or socket that may be slow, or may be closed and replaced.
#[derive(Default)]
pub struct QueuedWriter {
    sink: Option<File>,
    queue: VecDeque<Vec<u8>>,
    /// How many bytes of the first message the sink has taken.
    written: usize,
    queued_bytes: usize,
}

impl QueuedWriter {
    /// Sets the sink. A new sink gets the first message from its start.
    pub fn attach(&mut self, sink: Option<impl Into<OwnedFd>>) -> io::Result<()> {
        (self.sink, self.written) = (sink.map(nonblocking).transpose()?, 0);
        Ok(())
    }

    pub fn close(&mut self) {
        self.sink = None;
    }

    pub fn push(&mut self, message: Vec<u8>) {
        self.queued_bytes += message.len();
        self.queue.push_back(message);
    }

    /// Puts a message at the front of the queue. Call this only while there is no sink.
    pub fn push_first(&mut self, message: Vec<u8>) {
        self.queued_bytes += message.len();
        self.queue.push_front(message);
    }

    /// Removes the oldest message, if more than `bytes` are queued. Call this only while there is
    /// no sink.
    pub fn drop_oldest_over(&mut self, bytes: usize) -> Option<Vec<u8>> {
        (self.queued_bytes > bytes).then(|| self.pop()).flatten()
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let oldest = self.queue.pop_front()?;
        self.queued_bytes -= oldest.len();
        Some(oldest)
    }

    /// The descriptor to wait on. `None` unless there is a sink and something to write.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.sink
            .as_ref()
            .filter(|_| !self.queue.is_empty())
            .map(File::as_fd)
    }

    /// Writes as much as the sink takes now.
    pub fn flush(&mut self) {
        while let (Some(sink), Some(first)) = (&mut self.sink, self.queue.front()) {
            match sink.write(&first[self.written..]) {
                Ok(length) if self.written + length < first.len() => self.written += length,
                Ok(_) => {
                    self.pop();
                    self.written = 0;
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => self.close(),
            }
        }
    }
}
