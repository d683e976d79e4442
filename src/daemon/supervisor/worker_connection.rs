//! The daemon's side of one worker: its connection, what it says, and what it is sent.

use std::collections::VecDeque;
use std::io;
use std::ops::Add;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use rustix::net::{Shutdown, shutdown};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::permission::{Permission, is_work};
use super::{LEAVING_TIME, Link, Notice, PATIENCE, Supervisor, lane_of, write};
use crate::api::workers::{Down, Hello, Up};
use crate::daemon::engine::Input;
use crate::daemon::inbox::{NO_HOLD, Submitted, cost};
use crate::launch::Label;
use crate::model::card::host::Departure;
use crate::model::ids::ProcessId;
use crate::sys::{descriptors, process};

/// For a new worker to call, before it is killed.
const ARRIVING_TIME: Duration = Duration::from_secs(30);
/// Messages that have already come go to the engine together, up to this many or until reading
/// them has taken this long.
const MESSAGES_AT_ONCE: usize = 32;
const READING_TIME: Duration = Duration::from_micros(200);
/// A run's report is held back no longer, since the run keeps its place until it is stored.
const LONGEST_REPORT_HOLD: Duration = Duration::from_secs(3);

pub struct Companion<'a> {
    supervisor: &'a Supervisor,
    permission: Permission<'a>,
    label: Label,
    process: ProcessId,
    /// `None` for an adopted worker, which is known by its pid and start time alone.
    ticket: Option<String>,
    link: Option<Link>,
    /// What it said last. Nothing more is read until the engine has taken that.
    submitted: Option<Submitted>,
    reading_cost: Duration,
    /// The first waits for `check`, and the others for the first.
    outgoing: VecDeque<Down>,
    check: Option<BoxFuture<'a, Result<(), String>>>,
    denial: Option<String>,
    kill_at: Option<Instant>,
    has_called: bool,
    is_dismissed: bool,
    pub has_cleared: bool,
}

impl<'a> Companion<'a> {
    pub fn new(
        supervisor: &'a Supervisor,
        permission: Permission<'a>,
        process: ProcessId,
        ticket: Option<String>,
    ) -> Self {
        Self {
            supervisor,
            permission,
            label: permission.label,
            process,
            kill_at: ticket.as_ref().map(|_| Instant::now() + ARRIVING_TIME),
            ticket,
            link: None,
            submitted: None,
            reading_cost: Duration::ZERO,
            outgoing: VecDeque::new(),
            check: None,
            denial: None,
            has_called: false,
            is_dismissed: false,
            has_cleared: false,
        }
    }

    /// Returns when the worker has exited, or is overdue.
    pub async fn follow(&mut self, mut notices: mpsc::UnboundedReceiver<Notice>) -> io::Result<()> {
        let Some(exit) = process::open(self.process)?
            .map(descriptors::watch)
            .transpose()?
        else {
            return Ok(());
        };
        let mut withdrawn = pin!(self.permission.withdrawn().fuse());
        loop {
            let link = self.link.as_mut().filter(|_| self.submitted.is_none());
            let read = link.map(|link| cost::count_async(&mut self.reading_cost, link.read()));
            let taken = self.submitted.as_mut().map(Submitted::taken);
            tokio::select! {
                biased;
                Some(notice) = notices.recv() => self.heed(notice).await,
                Some(()) = OptionFuture::from(self.kill_at.map(sleep_until)) => break,
                Some(checked) = OptionFuture::from(self.check.as_mut()) => self.send_checked(checked).await,
                why = &mut withdrawn => self.deny(why).await,
                _ = exit.readable() => break,
                Some(()) = OptionFuture::from(taken) => self.submitted = None,
                Some(message) = OptionFuture::from(read) => self.hear(message),
            }
        }
        // A check that is left half-way would keep the owner's other workers waiting for it.
        self.check = None;
        self.disconnect().await;
        Ok(())
    }

    pub fn departure(self) -> Departure {
        match (self.denial, self.has_called, self.ticket) {
            (Some(why), ..) => Departure::NeverStarted(why),
            (None, true, _) => Departure::Exited,
            (None, false, None) => Departure::Vanished,
            (None, false, Some(_)) => {
                Departure::NeverStarted("stib-worker ended before it called the daemon".into())
            }
        }
    }

    /// Submits a message, with those that have come behind it.
    fn hear(&mut self, first: io::Result<Up>) {
        let (mut next, mut inputs) = (Some(first), Vec::new());
        while let Some(message) = next.take() {
            match message {
                Ok(Up::Cleared) => self.has_cleared = true,
                Ok(message) => inputs.push(Input::Said(self.label.worker, message)),
                Err(_) => self.link = None,
            }
            if let Some(link) = &mut self.link
                && inputs.len() < MESSAGES_AT_ONCE
                && self.reading_cost < READING_TIME
            {
                next = cost::count_async(&mut self.reading_cost, link.read()).now_or_never();
            }
        }
        let output_bytes = inputs.iter().filter_map(|input| match input {
            Input::Said(_, Up::Entry(entry)) => Some(entry.text.len()),
            _ => None,
        });
        let surcharge = output_bytes.reduce(usize::add).map(cost::output_surcharge);
        let cost = std::mem::take(&mut self.reading_cost) + surcharge.unwrap_or_default();
        self.supervisor.inbox.charge(lane_of(self.label), cost);
        let hold = match self.label.role.outlives_daemon() {
            // A worker that is leaving has only a moment to hand over its output.
            _ if self.is_dismissed => NO_HOLD,
            true => None,
            false => Some(LONGEST_REPORT_HOLD),
        };
        self.submitted = self.supervisor.submit(self.label, inputs, hold);
    }

    /// Returns once the engine has taken what the worker said last, which is held back no longer.
    async fn finish_submitting(&mut self) {
        if let Some(mut submitted) = self.submitted.take() {
            self.supervisor.inbox.release(&submitted);
            submitted.taken().await;
        }
    }

    /// Closes the connection and passes on what is still in it. A host keeps what it could not
    /// write for its next connection, so none of its output is lost.
    async fn disconnect(&mut self) {
        if let Some(link) = &self.link {
            // The worker may have closed it already.
            let _ = shutdown(link.get_ref().get_ref(), Shutdown::Both);
        }
        self.finish_submitting().await;
        while let Some(link) = &mut self.link {
            let message = timeout(PATIENCE, link.read()).await;
            self.hear(message.unwrap_or_else(|late| Err(late.into())));
            self.finish_submitting().await;
        }
    }

    async fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Called(link, hello, process) => self.connect(link, hello, process).await,
            Notice::Send(message) => {
                self.outgoing.push_back(message);
                self.send_outgoing().await;
            }
            Notice::Dismiss => self.dismiss().await,
            Notice::Disconnect(_done) => self.disconnect().await,
        }
    }

    async fn connect(&mut self, link: Link, hello: Hello, process: ProcessId) {
        let is_wrong = |ticket: &String| *ticket != hello.ticket;
        if process != self.process || self.ticket.as_ref().is_some_and(is_wrong) {
            return;
        }
        // The engine tells a worker again all that it may have missed.
        (self.outgoing, self.check) = (VecDeque::new(), None);
        self.disconnect().await;
        (self.link, self.has_called) = (Some(link), true);
        if self.is_dismissed {
            return self.send(&Down::Leave).await;
        }
        self.kill_at = None;
        let connected = Input::Connected {
            worker: self.label.worker,
            process,
            nonce_hash: hello.nonce_hash,
        };
        self.submitted = self.supervisor.submit(self.label, vec![connected], NO_HOLD);
    }

    async fn dismiss(&mut self) {
        if std::mem::replace(&mut self.is_dismissed, true) {
            return;
        }
        (self.outgoing, self.check) = (VecDeque::new(), None);
        self.kill_at = Some(Instant::now() + LEAVING_TIME);
        if let Some(submitted) = &self.submitted {
            self.supervisor.inbox.release(submitted);
        }
        self.send(&Down::Leave).await;
    }

    async fn deny(&mut self, why: String) {
        if !self.is_dismissed {
            self.denial = Some(why);
            self.dismiss().await;
        }
    }

    /// Sends messages in their order, up to one that has to wait for a check of the owner.
    async fn send_outgoing(&mut self) {
        while self.check.is_none()
            && let Some(message) = self.outgoing.pop_front()
        {
            if !is_work(&message) {
                self.send(&message).await;
            } else if !self.is_dismissed {
                self.outgoing.push_front(message);
                self.check = Some(self.permission.ask().boxed());
            }
        }
    }

    async fn send_checked(&mut self, checked: Result<(), String>) {
        self.check = None;
        match (checked, self.outgoing.pop_front()) {
            (Err(why), _) => self.deny(why).await,
            (Ok(()), Some(work)) => self.send(&work).await,
            (Ok(()), None) => {}
        }
        self.send_outgoing().await;
    }

    async fn send(&mut self, message: &Down) {
        // After any other error the worker has closed, and what it said before is still to be read.
        if let Some(link) = &mut self.link
            && write(link, message)
                .await
                .is_err_and(|error| error.kind() == io::ErrorKind::TimedOut)
        {
            self.disconnect().await;
        }
    }
}
