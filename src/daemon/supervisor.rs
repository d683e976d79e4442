//! A task for each worker, from its launch until it and all that it started are gone.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep_until, timeout};

use super::engine::Input;
use super::seats::Seats;
use super::settings::Settings;
use crate::api::frames::{self, Reader};
use crate::api::workers::{Down, FRAME_BYTES, Hello, Role, Up};
use crate::launch::{Label, Launcher, Order};
use crate::model::hosting::Departure;
use crate::model::ids::{ProcessId, Uid, WorkerId};
use crate::sys::shared::Shared;
use crate::sys::{self, descriptors, process};

const HELLO_BYTES: usize = 1024;
/// How many of a person's connections may have yet to say who they are. A worker says so at once.
const STRANGERS: usize = 256;
/// For a worker to say who it is, or to read what it is sent.
const PATIENCE: Duration = Duration::from_secs(5);
/// For a dismissed worker to leave by itself, and for a new one to call, before it is killed.
const LEAVING_TIME: Duration = Duration::from_secs(10);
const ARRIVING_TIME: Duration = Duration::from_secs(30);

type Link = Reader<BufReader<UnixStream>>;

enum Notice {
    Called(Link, Hello, ProcessId),
    Send(Down),
    Dismiss,
    /// Drops the connection, so that the worker calls again and repeats where it stands.
    Redial,
}

pub struct Supervisor {
    inputs: mpsc::Sender<Input>,
    launcher: Launcher,
    settings: Settings,
    socket: PathBuf,
    workers: Shared<BTreeMap<WorkerId, (Role, mpsc::UnboundedSender<Notice>)>>,
    strangers: Seats,
    is_stopping: AtomicBool,
    one_left: Notify,
}

impl Supervisor {
    pub fn new(
        inputs: mpsc::Sender<Input>,
        (launcher, settings): (Launcher, Settings),
        socket: PathBuf,
    ) -> Self {
        Self {
            inputs,
            launcher,
            settings,
            socket,
            workers: Shared::default(),
            strangers: Seats::default(),
            is_stopping: AtomicBool::new(false),
            one_left: Notify::new(),
        }
    }

    /// Launches a worker, or adopts the `running` one.
    pub fn watch(self: &Arc<Self>, label: Label, running: Option<ProcessId>) {
        if self.notify(label.worker, Notice::Redial).is_ok() {
            return;
        }
        let (sender, notices) = mpsc::unbounded_channel();
        self.workers
            .lock()
            .insert(label.worker, (label.role, sender));
        let this = Arc::clone(self);
        tokio::spawn(async move {
            let departure = this.accompany(label, running, notices).await;
            let departure =
                departure.unwrap_or_else(|error| Departure::NeverStarted(error.to_string()));
            this.workers.lock().remove(&label.worker);
            this.one_left.notify_one();
            this.tell(Input::Gone(label.worker, departure)).await;
        });
    }

    pub fn send(&self, worker: WorkerId, message: Down) {
        let _ = self.notify(worker, Notice::Send(message));
    }

    pub fn dismiss(&self, worker: WorkerId) {
        let _ = self.notify(worker, Notice::Dismiss);
    }

    /// Gives the notice back if there is no such worker.
    fn notify(&self, worker: WorkerId, notice: Notice) -> Result<(), Box<Notice>> {
        match self.workers.lock().get(&worker) {
            Some((_, notices)) => notices.send(notice).map_err(|unsent| Box::new(unsent.0)),
            None => Err(Box::new(notice)),
        }
    }

    async fn tell(&self, input: Input) {
        // Runners that a stopping daemon ends have not failed.
        if !self.is_stopping.load(Ordering::Relaxed) {
            let _ = self.inputs.send(input).await;
        }
    }

    /// Hands a new connection to the task of the worker that it names.
    pub async fn greet(self: Arc<Self>, stream: UnixStream) -> io::Result<()> {
        let credentials = stream.peer_cred()?;
        let seat = self.strangers.take(Uid(credentials.uid()), STRANGERS);
        let _seat = seat.ok_or(io::ErrorKind::QuotaExceeded)?;
        let caller = credentials
            .pid()
            .and_then(process::stat)
            .ok_or(io::ErrorKind::NotFound)?;
        let mut link = Reader::new(BufReader::with_capacity(HELLO_BYTES, stream), HELLO_BYTES);
        let hello: Hello = timeout(PATIENCE, link.read()).await??;
        link.set_limit(FRAME_BYTES);
        if let Err(unwanted) = self.notify(hello.worker, Notice::Called(link, hello, caller.id))
            && let Notice::Called(mut link, ..) = *unwanted
        {
            write(&mut link, &Down::Leave).await?;
        }
        Ok(())
    }

    /// Ends all monitor commands, and returns when they are gone. Hosts go on without the daemon.
    pub async fn end_runners(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let runners = || -> Vec<WorkerId> {
            let workers = self.workers.lock();
            workers
                .iter()
                .filter(|(_, (role, _))| !role.outlives_daemon())
                .map(|(id, _)| *id)
                .collect()
        };
        runners()
            .into_iter()
            .for_each(|runner| self.dismiss(runner));
        let all_gone = async {
            while !runners().is_empty() {
                self.one_left.notified().await;
            }
        };
        let _ = timeout(2 * LEAVING_TIME, all_gone).await;
    }

    async fn accompany(
        &self,
        label: Label,
        running: Option<ProcessId>,
        notices: mpsc::UnboundedReceiver<Notice>,
    ) -> io::Result<Departure> {
        let (process, ticket) = match running {
            Some(process) => (process, None),
            None => {
                let (ticket, socket) = (sys::secret()?, self.socket.clone());
                let order = Order {
                    label,
                    ticket: ticket.clone(),
                    socket,
                    ceilings: self.settings.ceilings(label.role),
                };
                (self.launcher.start(order).await?, Some(ticket))
            }
        };
        let mut companion = Companion {
            supervisor: self,
            label,
            process,
            kill_at: ticket.as_ref().map(|_| Instant::now() + ARRIVING_TIME),
            ticket,
            link: None,
            has_called: false,
            is_dismissed: false,
            has_cleared: false,
        };
        let followed = companion.follow(notices).await;
        if !companion.has_cleared {
            self.launcher.clear(label, process).await;
        }
        followed?;
        Ok(match (companion.has_called, running) {
            (true, _) => Departure::Exited,
            (false, Some(_)) => Departure::Vanished,
            (false, None) => {
                Departure::NeverStarted("stib-worker ended before it called the daemon".into())
            }
        })
    }
}

/// The daemon's side of one worker.
struct Companion<'a> {
    supervisor: &'a Supervisor,
    label: Label,
    process: ProcessId,
    /// `None` for an adopted worker, which is known by its pid and start time alone.
    ticket: Option<String>,
    link: Option<Link>,
    kill_at: Option<Instant>,
    has_called: bool,
    is_dismissed: bool,
    has_cleared: bool,
}

impl Companion<'_> {
    /// Returns when the worker has exited, or is overdue.
    async fn follow(&mut self, mut notices: mpsc::UnboundedReceiver<Notice>) -> io::Result<()> {
        let Some(exit) = process::open(self.process)?
            .map(descriptors::watch)
            .transpose()?
        else {
            return Ok(());
        };
        loop {
            let (link, kill_at) = (self.link.as_mut(), self.kill_at);
            tokio::select! {
                biased;
                Some(notice) = notices.recv() => self.heed(notice).await,
                Some(()) = OptionFuture::from(kill_at.map(sleep_until)) => return Ok(()),
                Some(message) = async { Some(link?.read().await) } => self.hear(message).await,
                _ = exit.readable() => break,
            }
        }
        // What it said last may not have been read yet.
        while let Some(link) = &mut self.link
            && let Ok(message) = timeout(PATIENCE, link.read()).await
        {
            self.hear(message).await;
        }
        Ok(())
    }

    async fn hear(&mut self, message: io::Result<Up>) {
        match message {
            Ok(Up::Cleared) => self.has_cleared = true,
            Ok(message) => {
                self.supervisor
                    .tell(Input::Said(self.label.worker, message))
                    .await
            }
            Err(_) => self.link = None,
        }
    }

    async fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Called(link, hello, process) => {
                if process != self.process
                    || self
                        .ticket
                        .as_ref()
                        .is_some_and(|ticket| *ticket != hello.ticket)
                {
                    return;
                }
                (self.link, self.has_called) = (Some(link), true);
                if self.is_dismissed {
                    return self.send(&Down::Leave).await;
                }
                self.kill_at = None;
                let (worker, nonce_hash) = (self.label.worker, hello.nonce_hash);
                self.supervisor
                    .tell(Input::Connected {
                        worker,
                        process,
                        nonce_hash,
                    })
                    .await;
            }
            Notice::Send(message) => self.send(&message).await,
            Notice::Dismiss if self.is_dismissed => {}
            Notice::Dismiss => {
                self.is_dismissed = true;
                self.kill_at = Some(Instant::now() + LEAVING_TIME);
                self.send(&Down::Leave).await;
            }
            Notice::Redial => self.link = None,
        }
    }

    async fn send(&mut self, message: &Down) {
        // After any other error the worker has closed, and what it said before is still to be read.
        if let Some(link) = &mut self.link
            && write(link, message)
                .await
                .is_err_and(|error| error.kind() == io::ErrorKind::TimedOut)
        {
            self.link = None;
        }
    }
}

async fn write(link: &mut Link, message: &Down) -> io::Result<()> {
    timeout(
        PATIENCE,
        link.get_mut().write_all(&frames::encode(message)?),
    )
    .await?
}
