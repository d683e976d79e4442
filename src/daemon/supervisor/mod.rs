//! A task for each worker, from its launch until it and all that it started are gone.

mod permission;
mod worker_connection;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

use super::accounts::Accounts;
use super::engine::Input;
use super::inbox::{Inbox, Kind, Lane, NO_HOLD, Submitted};
use super::server::connection_limit::Seats;
use super::settings::Settings;
use crate::api::frames::{self, Reader};
use crate::api::workers::{Down, FRAME_BYTES, Hello, Role, Up};
use crate::launch::{Label, Launcher, Order};
use crate::model::card::host::Departure;
use crate::model::ids::{ProcessId, Uid, WorkerId};
use crate::sys::shared::Shared;
use crate::sys::{self, process};
use permission::Permission;
use worker_connection::Companion;

const HELLO_BYTES: usize = 1024;
/// How many of a person's connections may have yet to say who they are. A worker says so at once.
const STRANGERS: usize = 256;
/// For a worker to say who it is, or to read what it is sent.
const PATIENCE: Duration = Duration::from_secs(5);
/// For a dismissed worker to leave by itself, before it is killed.
const LEAVING_TIME: Duration = Duration::from_secs(10);

type Link = Reader<BufReader<UnixStream>>;

enum Notice {
    Called(Link, Hello, ProcessId),
    Send(Down),
    Dismiss,
    /// Drops the connection, so that the worker calls again and repeats where it stands. The sender
    /// is dropped once the engine has all that the worker had said.
    Disconnect(Option<oneshot::Sender<()>>),
}

pub struct Supervisor {
    inbox: Arc<Inbox>,
    accounts: Arc<Accounts>,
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
        (inbox, accounts): (Arc<Inbox>, Arc<Accounts>),
        (launcher, settings): (Launcher, Settings),
        socket: PathBuf,
    ) -> Self {
        Self {
            inbox,
            accounts,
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
        if self.notify(label.worker, Notice::Disconnect(None)).is_ok() {
            return;
        }
        let (sender, notices) = mpsc::unbounded_channel();
        self.workers
            .lock()
            .insert(label.worker, (label.role, sender));
        let (this, generation) = (Arc::clone(self), self.accounts.generation(label.owner));
        tokio::spawn(async move {
            let permission = Permission {
                accounts: &this.accounts,
                label,
                generation,
            };
            let departure = this.accompany(permission, running, notices).await;
            let departure =
                departure.unwrap_or_else(|error| Departure::NeverStarted(error.to_string()));
            this.workers.lock().remove(&label.worker);
            this.one_left.notify_one();
            this.submit(label, vec![Input::Gone(label.worker, departure)], NO_HOLD);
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

    fn submit(
        &self,
        label: Label,
        mut inputs: Vec<Input>,
        longest_hold: Option<Duration>,
    ) -> Option<Submitted> {
        // Runners that a stopping daemon ends have not failed, and a host repeats to the next
        // daemon all but its agent's output.
        if self.is_stopping.load(Ordering::Relaxed) {
            inputs.retain(|input| matches!(input, Input::Said(_, Up::Entry(_))));
        }
        (!inputs.is_empty()).then(|| self.inbox.submit(lane_of(label), inputs, longest_hold))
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

    /// Ends all monitor commands, and returns when they are gone and the engine has all that
    /// agents have printed. Hosts go on without the daemon.
    pub async fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let workers = |outlives_daemon: bool| -> Vec<WorkerId> {
            let workers = self.workers.lock();
            workers
                .iter()
                .filter(|(_, (role, _))| role.outlives_daemon() == outlives_daemon)
                .map(|(id, _)| *id)
                .collect()
        };
        workers(false).into_iter().for_each(|it| self.dismiss(it));
        let disconnect = |host| {
            let (sender, disconnected) = oneshot::channel();
            let _ = self.notify(host, Notice::Disconnect(Some(sender)));
            disconnected
        };
        let hosts: Vec<_> = workers(true).into_iter().map(disconnect).collect();
        let all_done = async {
            for disconnected in hosts {
                let _ = disconnected.await;
            }
            while !workers(false).is_empty() {
                self.one_left.notified().await;
            }
        };
        let _ = timeout(2 * LEAVING_TIME, all_done).await;
    }

    async fn accompany(
        &self,
        permission: Permission<'_>,
        running: Option<ProcessId>,
        mut notices: mpsc::UnboundedReceiver<Notice>,
    ) -> io::Result<Departure> {
        let label = permission.label;
        let (process, ticket) = match running {
            Some(process) => (process, None),
            None => {
                let ticket = sys::secret()?;
                let process = Box::pin(self.launch(permission, &ticket, &mut notices)).await?;
                (process, Some(ticket))
            }
        };
        let mut companion = Companion::new(self, permission, process, ticket);
        let followed = companion.follow(notices).await;
        if !companion.has_cleared {
            Box::pin(self.launcher.clear(label, process)).await;
        }
        followed.map(|()| companion.departure())
    }

    async fn launch(
        &self,
        permission: Permission<'_>,
        ticket: &str,
        notices: &mut mpsc::UnboundedReceiver<Notice>,
    ) -> io::Result<ProcessId> {
        // What else it is sent before it has connected is lost in any case.
        let dismissed =
            async { while !matches!(notices.recv().await, None | Some(Notice::Dismiss)) {} };
        tokio::select! {
            biased;
            permitted = permission.ask() => permitted.map_err(io::Error::other)?,
            () = dismissed => return Err(io::Error::other("it was no longer needed")),
        }
        let order = Order {
            label: permission.label,
            ticket: ticket.into(),
            socket: self.socket.clone(),
            ceilings: self.settings.ceilings(permission.label.role),
        };
        self.launcher.start(order).await
    }
}

fn lane_of(label: Label) -> Lane {
    Lane {
        person: label.owner,
        kind: Kind::Background,
        key: label.card.0.cast_unsigned(),
    }
}

async fn write(link: &mut Link, message: &Down) -> io::Result<()> {
    timeout(
        PATIENCE,
        link.get_mut().write_all(&frames::encode(message)?),
    )
    .await?
}
