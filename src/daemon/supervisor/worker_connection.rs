//! The daemon's connection to one worker, with the messages in both directions.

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
use super::{EXIT_TIMEOUT, IO_TIMEOUT, Link, Supervisor, TaskCommand, origin_of, write};
use crate::api::workers::{Down, Hello, Role, Up};
use crate::daemon::engine::Input;
use crate::daemon::inbox::{NO_HOLD, Submitted, cost};
use crate::launch::Label;
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::ProcessId;
use crate::model::limits::LONGEST_JOB_STOP;
use crate::model::wait::source::Update;
use crate::sys::{descriptors, process};

/// How long a new worker has to connect, before it is killed.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Messages that have already arrived go to the engine together, up to this many or until reading
/// them has taken this long.
const MESSAGES_AT_ONCE: usize = 32;
const MAX_READING_TIME: Duration = Duration::from_micros(200);
/// The longest that a run's report is held back, since the run occupies a slot until it is stored.
const LONGEST_REPORT_HOLD: Duration = Duration::from_secs(3);

pub struct WorkerConnection<'a> {
    supervisor: &'a Supervisor,
    permission: Permission<'a>,
    label: Label,
    process: ProcessId,
    /// The secret that a new worker must present. `None` for an adopted worker, which is known by
    /// its pid and start time alone.
    ticket: Option<String>,
    link: Option<Link>,
    /// The worker's last messages. Nothing more is read until the engine has taken them.
    submitted: Option<Submitted>,
    reading_cost: Duration,
    /// Messages for the worker. The first waits for `check` of the owner's account, and the rest
    /// follow it.
    outgoing: VecDeque<Down>,
    check: Option<BoxFuture<'a, Result<(), String>>>,
    denial: Option<String>,
    kill_at: Option<Instant>,
    has_connected: bool,
    is_dismissed: bool,
    pub has_cleared: bool,
}

impl<'a> WorkerConnection<'a> {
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
            kill_at: ticket.as_ref().map(|_| Instant::now() + CONNECT_TIMEOUT),
            ticket,
            link: None,
            submitted: None,
            reading_cost: Duration::ZERO,
            outgoing: VecDeque::new(),
            check: None,
            denial: None,
            has_connected: false,
            is_dismissed: false,
            has_cleared: false,
        }
    }

    /// Relays messages until the worker has exited, or is due to be killed.
    pub async fn follow(
        &mut self,
        mut commands: mpsc::UnboundedReceiver<TaskCommand>,
    ) -> io::Result<()> {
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
                Some(command) = commands.recv() => self.handle_command(command).await,
                Some(()) = OptionFuture::from(self.kill_at.map(sleep_until)) => break,
                Some(checked) = OptionFuture::from(self.check.as_mut()) => self.send_checked(checked).await,
                why = &mut withdrawn => self.deny(why).await,
                _ = exit.readable() => break,
                Some(()) = OptionFuture::from(taken) => self.submitted = None,
                Some(message) = OptionFuture::from(read) => self.submit_messages(message),
            }
        }
        // A check that is left half-way would keep the owner's other workers waiting for it.
        self.check = None;
        self.disconnect().await;
        Ok(())
    }

    pub fn worker_exit(self) -> WorkerExit {
        match (self.denial, self.has_connected, self.ticket) {
            (Some(why), ..) => WorkerExit::NeverStarted(why),
            (None, true, _) => WorkerExit::Exited,
            (None, false, None) => WorkerExit::Vanished,
            (None, false, Some(_)) => {
                WorkerExit::NeverStarted("stib-worker ended before it called the daemon".into())
            }
        }
    }

    /// Submits a message to the engine, together with those that have arrived behind it.
    fn submit_messages(&mut self, first: io::Result<Up>) {
        let (mut next, mut inputs) = (Some(first), Vec::new());
        while let Some(message) = next.take() {
            match message {
                Ok(Up::Cleared) => self.has_cleared = true,
                Ok(message) => inputs.push(Input::Message(self.label.worker, message)),
                Err(_) => self.link = None,
            }
            if let Some(link) = &mut self.link
                && inputs.len() < MESSAGES_AT_ONCE
                && self.reading_cost < MAX_READING_TIME
            {
                next = cost::count_async(&mut self.reading_cost, link.read()).now_or_never();
            }
        }
        let output_bytes = inputs.iter().filter_map(|input| match input {
            Input::Message(_, Up::Entry(entry)) => Some(entry.text.len()),
            _ => None,
        });
        let surcharge = output_bytes.reduce(usize::add).map(cost::output_surcharge);
        let cost = std::mem::take(&mut self.reading_cost) + surcharge.unwrap_or_default();
        self.supervisor.inbox.charge(origin_of(self.label), cost);
        let hold = match self.label.role.outlives_daemon() {
            // A worker that is leaving has only a moment to hand over its output.
            _ if self.is_dismissed => NO_HOLD,
            // A watcher's start and a wait's first look happen once, and a caller may be waiting for them.
            _ if inputs.iter().all(is_start_of_watching) => NO_HOLD,
            true => None,
            false => Some(LONGEST_REPORT_HOLD),
        };
        self.submitted = self.supervisor.submit(self.label, inputs, hold);
    }

    /// Releases the worker's last messages, and returns once the engine has taken them.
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
            let message = timeout(IO_TIMEOUT, link.read()).await;
            self.submit_messages(message.unwrap_or_else(|late| Err(late.into())));
            self.finish_submitting().await;
        }
    }

    async fn handle_command(&mut self, command: TaskCommand) {
        match command {
            TaskCommand::Connected(link, hello, process) => {
                self.connect(link, hello, process).await
            }
            TaskCommand::Send(message) => {
                self.outgoing.push_back(message);
                self.send_outgoing().await;
            }
            TaskCommand::Dismiss => self.dismiss().await,
            TaskCommand::Disconnect(_done) => self.disconnect().await,
        }
    }

    async fn connect(&mut self, link: Link, hello: Hello, process: ProcessId) {
        let is_wrong = |ticket: &String| *ticket != hello.ticket;
        if process != self.process || self.ticket.as_ref().is_some_and(is_wrong) {
            return;
        }
        // Queued messages are dropped, since the engine resends all that a worker may have missed.
        (self.outgoing, self.check) = (VecDeque::new(), None);
        self.disconnect().await;
        (self.link, self.has_connected) = (Some(link), true);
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
        let job_stop = (self.label.role == Role::Job).then_some(LONGEST_JOB_STOP);
        self.kill_at = Some(Instant::now() + EXIT_TIMEOUT + job_stop.unwrap_or_default());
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
            if !is_work(&message, self.label.role) {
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
        // Any other error means that the worker has closed, and its last messages are still to be
        // read.
        if let Some(link) = &mut self.link
            && write(link, message)
                .await
                .is_err_and(|error| error.kind() == io::ErrorKind::TimedOut)
        {
            self.disconnect().await;
        }
    }
}

fn is_start_of_watching(input: &Input) -> bool {
    matches!(
        input,
        Input::Message(_, Up::NextOrders | Up::Update(Update { seq: 1, .. }))
    )
}
