//! The connection over which a job's worker gets its order and sends its events. The job never waits
//! for it: events are kept until some daemon has stored them.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGCHLD, SIGTERM};

use crate::api::updates::{Report, UpdateQueue};
use crate::api::workers::{Down, JobOrder, Pass, Up};
use crate::sys::clock::Clock;
use crate::worker::link::Link;
use crate::worker::pipes::NonblockingReader;
use crate::worker::reconnecting_link::ReconnectingLink;

/// The daemon is told a job's last line at most this often.
const LAST_LINE_PAUSE: Duration = Duration::from_secs(1);

pub struct Reporter<'a> {
    connection: ReconnectingLink<'a>,
    clock: Clock,
    terminations: NonblockingReader,
    child_exits: NonblockingReader,
    order: Option<JobOrder>,
    updates: Option<UpdateQueue>,
    last_line_sent: Option<Instant>,
    is_over: bool,
    /// The daemon lacks the job's last line.
    pub has_new_line: bool,
    /// The daemon has no more use for the job, or has been removed.
    pub is_dismissed: bool,
    /// This process has been told to end, as at a shutdown.
    pub is_terminated: bool,
}

impl<'a> Reporter<'a> {
    pub fn connect(pass: &'a Pass) -> io::Result<Self> {
        Ok(Self {
            terminations: NonblockingReader::for_signals(&[SIGTERM])?,
            child_exits: NonblockingReader::for_signals(&[SIGCHLD])?,
            // The link needs a nonce. A job is given none, so this is a random one that nobody knows.
            connection: ReconnectingLink::connect(pass, &crate::sys::secret()?)?,
            clock: Clock::start(),
            order: None,
            updates: None,
            last_line_sent: None,
            is_over: false,
            has_new_line: false,
            is_dismissed: false,
            is_terminated: false,
        })
    }

    pub fn must_leave(&self) -> bool {
        self.is_dismissed || self.is_terminated
    }

    /// Waits for the job's order. `None` if the worker has to leave first.
    pub fn await_order(&mut self) -> io::Result<Option<JobOrder>> {
        while self.order.is_none() && !self.must_leave() {
            self.sleep(None, None)?;
        }
        Ok(self.order.take().filter(|_| !self.must_leave()))
    }

    /// Whether the daemon has stored all that was reported.
    pub fn is_up_to_date(&self) -> bool {
        self.updates
            .as_ref()
            .is_none_or(|updates| updates.unstored() == 0)
    }

    pub fn is_daemon_long_gone(&self) -> bool {
        self.connection.is_long_gone()
    }

    pub fn report(&mut self, report: Report) -> io::Result<()> {
        if let Some(updates) = &mut self.updates {
            updates.push(report);
        }
        self.send_due()
    }

    /// Tells this daemon, and each later one, that the job is over.
    pub fn announce_end(&mut self) -> io::Result<()> {
        self.is_over = true;
        self.connection.link.send(&Up::JobOver)
    }

    /// Sends the job's last line, if it is new and that is due.
    pub fn show(&mut self, last_line: impl FnOnce() -> String) -> io::Result<()> {
        if self.last_line_due().is_none_or(|at| Instant::now() < at) {
            return Ok(());
        }
        (self.has_new_line, self.last_line_sent) = (false, Some(Instant::now()));
        self.connection.link.send(&Up::LastLine(last_line()))
    }

    pub fn last_line_due(&self) -> Option<Instant> {
        let due = self
            .last_line_sent
            .map_or_else(Instant::now, |at| at + LAST_LINE_PAUSE);
        (self.has_new_line && self.can_send()).then_some(due)
    }

    /// Nothing is queued for a daemon that is away or stuck, so that memory does not grow.
    fn can_send(&self) -> bool {
        self.connection.link.is_connected() && !self.connection.link.is_behind()
    }

    fn send_due(&mut self) -> io::Result<()> {
        let (now, can_send) = (self.clock.now().steady, self.can_send());
        match self
            .updates
            .as_mut()
            .filter(|_| can_send)
            .and_then(|updates| updates.take_due(now))
        {
            Some(update) => self.connection.link.send(&Up::Update(update.clone())),
            None => Ok(()),
        }
    }

    /// Sleeps until `output` can be read, `until` has come, a child has ended or the daemon says something.
    pub fn sleep(&mut self, output: Option<BorrowedFd>, until: Option<Instant>) -> io::Result<()> {
        let now = self.clock.now().steady;
        let resend = self
            .updates
            .as_ref()
            .filter(|_| self.can_send())
            .and_then(|updates| updates.due(now));
        let deadlines = [
            until,
            resend.map(|at| Instant::now() + (at - now)),
            self.connection.reconnect_at,
        ];
        (self.connection.link.poll_set())
            .read(output)
            .read(self.terminations.fd())
            .read(self.child_exits.fd())
            .sleep(deadlines.into_iter().flatten().min())?;
        self.child_exits.read(|_| {});
        self.is_terminated |= self.terminations.read(|_| {});
        for message in self.connection.exchange() {
            self.handle(message);
        }
        let was_connected = self.connection.link.is_connected();
        self.connection.reconnect_if_due();
        if !was_connected && self.connection.link.is_connected() {
            self.has_new_line = true;
            if self.is_over {
                self.announce_end()?;
            }
            let now = self.clock.now().steady;
            // No update has this number, so the one in flight is sent again at once.
            self.updates
                .iter_mut()
                .for_each(|updates| updates.acknowledge(0, now));
        }
        self.is_dismissed |= !self.connection.may_come_back();
        self.send_due()
    }

    fn handle(&mut self, message: Down) {
        match (message, &mut self.updates) {
            (Down::Job(order), None) => {
                self.updates = Some(UpdateQueue::new(&order.watch));
                self.order = Some(order);
            }
            (Down::Stored { seq, .. }, Some(updates)) => {
                updates.acknowledge(seq, self.clock.now().steady)
            }
            (Down::Leave, _) => self.is_dismissed = true,
            _ => {}
        }
    }

    pub fn into_link(self) -> Link {
        self.connection.link
    }
}
