//! A worker's connection to the daemon.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::output::Splitter;
use super::pipes::{NonblockingReader, PollSet, QueuedWriter};
use crate::api::frames;
use crate::api::workers::{Down, FRAME_BYTES, Hello, Pass, Up};
use crate::model::agent::{Entry, EntryKind, TerminalNews};
use crate::model::text::count;
use crate::sys::clock::wall_time;
use crate::sys::{descendants, paths, sockets};

/// How much unsent output is kept while the daemon is away.
const BACKLOG_BYTES: usize = 4 * 1024 * 1024;
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Link {
    reader: NonblockingReader,
    frames: Splitter,
    writer: QueuedWriter,
    /// The number of transcript lines that did not fit in the backlog, and the time of the first.
    dropped: Option<(usize, Timestamp)>,
    has_sent_entry: bool,
    /// A relay's news that the daemon has not acknowledged, by serial, and the last serial.
    news: BTreeMap<u64, TerminalNews>,
    last_news: u64,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            reader: NonblockingReader::default(),
            frames: Splitter::new(0, FRAME_BYTES),
            writer: QueuedWriter::default(),
            dropped: None,
            has_sent_entry: false,
            news: BTreeMap::new(),
            last_news: 0,
        }
    }
}

impl Link {
    pub fn connect(&mut self, pass: &Pass, nonce_hash: String) -> io::Result<()> {
        let stream = sockets::connect(&paths::workers_socket(&pass.socket))?;
        let (worker, ticket) = (pass.worker, pass.ticket.clone());
        frames::write(
            &stream,
            &Hello {
                worker,
                ticket,
                nonce_hash,
            },
        )?;
        self.mark_gap()?;
        // These go before any snapshot that was queued after them, which may say that the terminal is closed.
        for (serial, news) in self.news.iter().rev() {
            self.writer
                .push_first(frames::encode(&Up::NumberedNews(*serial, news.clone()))?);
        }
        self.writer.attach(Some(stream.try_clone()?))?;
        self.frames = Splitter::new(0, FRAME_BYTES);
        self.reader = NonblockingReader::new(Some(stream))?;
        Ok(())
    }

    /// Queues a note about any lost transcript lines, ahead of the lines that were kept.
    fn mark_gap(&mut self) -> io::Result<()> {
        let (at, text) = match self.dropped.take() {
            Some((lines, at)) => (
                at,
                format!(
                    "{} dropped here, while the daemon was not running",
                    count(lines, "line")
                ),
            ),
            None if self.reader.was_reset && self.has_sent_entry => (
                wall_time(),
                "lines may be missing here, as the daemon ended before it had read them".into(),
            ),
            None => return Ok(()),
        };
        let marker = Up::Entry(Entry::new(at, EntryKind::Note, text));
        self.writer.push_first(frames::encode(&marker)?);
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        self.reader.fd().is_some()
    }

    /// Whether the daemon is connected but has not yet read all that it was sent.
    pub fn is_behind(&self) -> bool {
        self.writer.fd().is_some()
    }

    pub fn poll_set(&self) -> PollSet<'_> {
        let mut poll_set = PollSet::default();
        poll_set.read(self.reader.fd()).write(self.writer.fd());
        poll_set
    }

    /// Sends news from a terminal, now and at each later connection until it is acknowledged.
    pub fn send_news(&mut self, news: TerminalNews) -> io::Result<()> {
        self.last_news += 1;
        self.news.insert(self.last_news, news.clone());
        self.send(&Up::NumberedNews(self.last_news, news))
    }

    pub fn acknowledge_news(&mut self, serial: u64) {
        self.news.retain(|kept, _| *kept > serial);
    }

    pub fn send(&mut self, message: &Up) -> io::Result<()> {
        self.writer.push(frames::encode(message)?);
        self.writer.flush();
        self.has_sent_entry |= matches!(message, Up::Entry(_));
        while !self.is_connected()
            && let Some(frame) = self.writer.drop_oldest_over(BACKLOG_BYTES)
        {
            if let Ok(Up::Entry(entry)) = frames::read(&mut frame.as_slice(), FRAME_BYTES) {
                self.dropped.get_or_insert((0, entry.at)).0 += entry.text.lines().count();
            }
        }
        Ok(())
    }

    /// Sends an entry for the card's transcript.
    pub fn send_entry(&mut self, kind: EntryKind, text: String) -> io::Result<()> {
        self.send(&Up::Entry(Entry::new(wall_time(), kind, text).sanitized()))
    }

    /// Writes the queued messages, and returns the received ones. An unknown message from a newer
    /// daemon is skipped.
    pub fn exchange(&mut self) -> Vec<Down> {
        self.writer.flush();
        let mut messages = Vec::new();
        self.reader.read(|bytes| {
            self.frames.feed(bytes, |frame, _| {
                messages.extend(serde_json::from_slice::<Down>(frame).ok())
            })
        });
        if !self.is_connected() {
            self.writer.close();
        }
        messages
    }

    /// Ends every process that this worker has started, and reports that, so the daemon need not
    /// search for them.
    pub fn leave(mut self) -> io::Result<()> {
        if descendants::clear() {
            self.send(&Up::Cleared)?;
        }
        let deadline = Instant::now() + FINAL_FLUSH_TIMEOUT;
        while self.is_behind() && Instant::now() < deadline {
            self.poll_set().sleep(Some(deadline))?;
            self.exchange();
        }
        Ok(())
    }
}
