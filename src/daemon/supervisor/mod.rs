//! A task for each worker, from its launch until it and all that it started are gone.

mod permission;
mod worker_connection;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::timeout;

use super::accounts::Accounts;
use super::engine::Input;
use super::inbox::{Inbox, NO_HOLD, Origin, Priority, Submitted};
use super::server::connection_limit::ConnectionLimit;
use super::settings::Settings;
use crate::api::frames::{self, Reader};
use crate::api::workers::{Down, FRAME_BYTES, Hello, Role, Up};
use crate::launch::{Label, LaunchRequest, Launcher};
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{ProcessId, Uid, WorkerId};
use crate::sys::{self, process};
use permission::Permission;
use worker_connection::WorkerConnection;

const HELLO_BYTES: usize = 1024;
/// How many of a person's connections may be open without having sent `Hello`. A worker sends it at
/// once.
const MAX_UNIDENTIFIED_CONNECTIONS: usize = 256;
/// How long a worker may take to send `Hello`, or to read a message.
const IO_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a dismissed worker has to exit, before it is killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

type Link = Reader<BufReader<UnixStream>>;

/// A command for one worker's task.
enum TaskCommand {
    Connected(Link, Hello, ProcessId),
    Send(Down),
    Dismiss,
    /// Drops the connection, so that the worker reconnects and reports its state again. The sender
    /// is dropped once the engine has all of the worker's messages.
    Disconnect(Option<oneshot::Sender<()>>),
}

pub struct Supervisor {
    inbox: Arc<Inbox>,
    accounts: Arc<Accounts>,
    launcher: Launcher,
    settings: Settings,
    socket: PathBuf,
    workers: Mutex<BTreeMap<WorkerId, (Role, mpsc::UnboundedSender<TaskCommand>)>>,
    unidentified: ConnectionLimit,
    is_stopping: watch::Sender<bool>,
    worker_exited: Notify,
}

impl Supervisor {
    pub fn new(
        inbox: Arc<Inbox>,
        accounts: Arc<Accounts>,
        launcher: Launcher,
        settings: Settings,
        socket: PathBuf,
    ) -> Self {
        Self {
            inbox,
            accounts,
            launcher,
            settings,
            socket,
            workers: Mutex::default(),
            unidentified: ConnectionLimit::default(),
            is_stopping: watch::Sender::new(false),
            worker_exited: Notify::new(),
        }
    }

    /// Launches a worker, or adopts the `running` one.
    pub fn watch(self: &Arc<Self>, label: Label, running: Option<ProcessId>) {
        if self
            .notify(label.worker, TaskCommand::Disconnect(None))
            .is_ok()
        {
            return;
        }
        let (sender, commands) = mpsc::unbounded_channel();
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
            let worker_exit = this.supervise(permission, running, commands).await;
            let worker_exit =
                worker_exit.unwrap_or_else(|error| WorkerExit::NeverStarted(error.to_string()));
            this.workers.lock().remove(&label.worker);
            this.worker_exited.notify_one();
            this.submit(label, vec![Input::Gone(label.worker, worker_exit)], NO_HOLD);
        });
    }

    pub fn send(&self, worker: WorkerId, message: Down) {
        let _ = self.notify(worker, TaskCommand::Send(message));
    }

    pub fn dismiss(&self, worker: WorkerId) {
        let _ = self.notify(worker, TaskCommand::Dismiss);
    }

    /// Sends a command to a worker's task, or gives it back if there is no such worker.
    fn notify(&self, worker: WorkerId, command: TaskCommand) -> Result<(), Box<TaskCommand>> {
        match self.workers.lock().get(&worker) {
            Some((_, commands)) => commands.send(command).map_err(|unsent| Box::new(unsent.0)),
            None => Err(Box::new(command)),
        }
    }

    fn submit(
        &self,
        label: Label,
        mut inputs: Vec<Input>,
        longest_hold: Option<Duration>,
    ) -> Option<Submitted> {
        // While stopping, only agents' output is passed on: the runners that the daemon ends have
        // not failed, and a host repeats everything else to the next daemon.
        if *self.is_stopping.borrow() {
            inputs.retain(|input| matches!(input, Input::Message(_, Up::Entry(_))));
        }
        (!inputs.is_empty()).then(|| self.inbox.submit(origin_of(label), inputs, longest_hold))
    }

    /// Hands a new connection to the task of the worker that it names.
    pub async fn accept(self: Arc<Self>, stream: UnixStream) -> io::Result<()> {
        let credentials = stream.peer_cred()?;
        let permit = self
            .unidentified
            .acquire(Uid(credentials.uid()), MAX_UNIDENTIFIED_CONNECTIONS);
        let _permit = permit.ok_or(io::ErrorKind::QuotaExceeded)?;
        let caller = credentials
            .pid()
            .and_then(process::stat)
            .ok_or(io::ErrorKind::NotFound)?;
        let mut link = Reader::new(BufReader::with_capacity(HELLO_BYTES, stream), HELLO_BYTES);
        let hello: Hello = timeout(IO_TIMEOUT, link.read()).await??;
        link.set_limit(FRAME_BYTES);
        if let Err(unwanted) =
            self.notify(hello.worker, TaskCommand::Connected(link, hello, caller.id))
            && let TaskCommand::Connected(mut link, ..) = *unwanted
        {
            write(&mut link, &Down::Leave).await?;
        }
        Ok(())
    }

    /// Ends all monitor commands, and returns when they are gone and the engine has all that
    /// agents have printed. Hosts and jobs go on without the daemon.
    pub async fn stop(&self) {
        self.is_stopping.send_replace(true);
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
            let _ = self.notify(host, TaskCommand::Disconnect(Some(sender)));
            disconnected
        };
        let hosts: Vec<_> = workers(true).into_iter().map(disconnect).collect();
        let all_done = async {
            for disconnected in hosts {
                let _ = disconnected.await;
            }
            while !workers(false).is_empty() {
                self.worker_exited.notified().await;
            }
        };
        let _ = timeout(2 * EXIT_TIMEOUT, all_done).await;
    }

    /// Launches or adopts a worker, relays its messages, and kills what it leaves behind.
    async fn supervise(
        &self,
        permission: Permission<'_>,
        running: Option<ProcessId>,
        mut commands: mpsc::UnboundedReceiver<TaskCommand>,
    ) -> io::Result<WorkerExit> {
        let label = permission.label;
        let (process, ticket) = match running {
            Some(process) => (process, None),
            None => {
                let ticket = sys::secret()?;
                let process = Box::pin(self.launch(permission, &ticket, &mut commands)).await?;
                (process, Some(ticket))
            }
        };
        let mut connection = WorkerConnection::new(self, permission, process, ticket);
        let followed = connection.follow(commands).await;
        if !connection.has_cleared {
            Box::pin(self.launcher.clear(label, process)).await;
        }
        followed.map(|()| connection.worker_exit())
    }

    async fn launch(
        &self,
        permission: Permission<'_>,
        ticket: &str,
        commands: &mut mpsc::UnboundedReceiver<TaskCommand>,
    ) -> io::Result<ProcessId> {
        // Other commands are dropped: a message to a worker that has not connected is lost in any
        // case.
        let dismissed =
            async { while !matches!(commands.recv().await, None | Some(TaskCommand::Dismiss)) {} };
        tokio::select! {
            biased;
            permitted = permission.ask() => permitted.map_err(io::Error::other)?,
            () = dismissed => return Err(io::Error::other("it was no longer needed")),
        }
        let order = LaunchRequest {
            label: permission.label,
            ticket: ticket.into(),
            socket: self.socket.clone(),
            ceilings: self.settings.ceilings(permission.label.role),
        };
        // systemd starts no scope while the daemon's own stop is queued, so waiting for one would
        // only delay the stop. The next daemon launches another worker, as after a crash.
        let mut is_stopping = self.is_stopping.subscribe();
        tokio::select! {
            started = self.launcher.start(order) => started,
            _ = is_stopping.wait_for(|it| *it) => Err(io::Error::other("the daemon is stopping")),
        }
    }
}

fn origin_of(label: Label) -> Origin {
    Origin {
        person: label.owner,
        priority: Priority::Background,
        key: label.card.0.cast_unsigned(),
    }
}

async fn write(link: &mut Link, message: &Down) -> io::Result<()> {
    timeout(
        IO_TIMEOUT,
        link.get_mut().write_all(&frames::encode(message)?),
    )
    .await?
}
