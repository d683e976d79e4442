//! Finding the daemon to talk to, and calling it.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::bus::BusClient;
use super::failure::{Failure, UNREACHABLE};
use super::socket::{CallError, Client};
use super::standalone;
use crate::api::calls::Call;
use crate::api::varlink::Claim;
use crate::api::{SOCKET_VARIABLE, WORKER_VARIABLE};

use super::settings::{claim, note, uses_bus};
use crate::api::replies::Status;
use crate::model::refusal::Refusal;
use crate::sys::{self, paths, sockets};

/// For a call that the daemon answers as soon as it can. That may include its own start.
const PATIENCE: Duration = Duration::from_secs(120);
/// How long a blocked verb waits for a daemon that has gone away to come back.
const RETURN_TIME: Duration = Duration::from_secs(30);
const RETURN_PAUSE: Duration = Duration::from_millis(100);

pub struct Daemon {
    client: Client,
    /// If set, calls go this way instead.
    bus: Option<BusClient>,
    socket: PathBuf,
}

impl Daemon {
    /// Starts a standalone daemon only if there has been one before.
    pub fn find() -> Result<Self, Failure> {
        let mut daemon = Self::choose(false)?;
        if uses_bus() {
            daemon.bus = Some(daemon.join_bus()?);
        }
        Ok(daemon)
    }

    /// Connects to this daemon's bus. A call on the bus carries no claim, so this refuses a caller
    /// whom the daemon would identify differently there than on the socket.
    fn join_bus(&mut self) -> Result<BusClient, Failure> {
        if claim().session.is_some() {
            let why = "the bus cannot say which session calls. Leave out --bus";
            return Err(Failure::usage(why));
        }
        let refused = |error| Failure::unreachable(format!("{error}. Leave out --bus"));
        let bus = BusClient::beside(&self.socket).map_err(refused)?;
        // The socket says at once why a daemon cannot start; the bus only times out.
        if claim() != Claim::default() || !bus.has_daemon() {
            let own = self.call::<Status>(&Call::Status {})?.card;
            if (bus.call(&Call::Status {})).is_ok_and(|on_bus: Status| on_bus.card != own) {
                let why = "on D-Bus the daemon cannot tell whose agent you are. Leave out --bus";
                return Err(Refusal::Forbidden(why.into()).into());
            }
        }
        Ok(bus)
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }

    pub fn find_or_start() -> Result<Self, Failure> {
        Self::choose(true)
    }

    /// The daemon that [`Self::find`] would give, unless that takes starting one.
    pub fn running() -> Option<Self> {
        let is_up = |socket: &PathBuf| knock(socket).is_ok();
        let sockets = settled_socket().map_or_else(|| own_sockets().into(), |socket| vec![socket]);
        Self::connect(&sockets.into_iter().find(is_up)?).ok()
    }

    pub fn at(socket: &Path) -> Result<Self, Failure> {
        Self::connect(socket).map_err(|error| unreachable(socket, &error))
    }

    /// A daemon of the caller's own making, to which the caller is nobody's agent.
    pub fn private(socket: &Path) -> io::Result<Self> {
        Self::connect_as(socket, Claim::default())
    }

    fn connect(socket: &Path) -> io::Result<Self> {
        Self::connect_as(socket, claim())
    }

    fn connect_as(socket: &Path, claim: Claim) -> io::Result<Self> {
        let client = Client::connect(socket, claim)?;
        Ok(Self {
            client,
            bus: None,
            socket: socket.into(),
        })
    }

    fn choose(may_be_first: bool) -> Result<Self, Failure> {
        if let Some(socket) = settled_socket() {
            if let Some(folder) = socket.parent().filter(|_| !socket.exists()) {
                standalone::await_holder(folder, || socket.exists());
            }
            return Self::at(&socket);
        }
        let (state, sockets) = (paths::state_folder(), own_sockets());
        let [own, _] = &sockets;
        let reach = || {
            sockets
                .iter()
                .find_map(|socket| match Self::connect(socket) {
                    Err(error) if is_absent(&error) => None,
                    found => Some(found.map_err(|error| unreachable(socket, &error))),
                })
        };
        if let Some(found) = reach() {
            return found;
        }
        let holder = standalone::await_holder(&state, || reach().is_some());
        if let Some(found) = reach() {
            return found;
        }
        if let Some(pid) = holder {
            return Err(Failure::unreachable(format!(
                "another stibd (pid {pid}) uses the state in {}, and does not listen at {}. Set \
                 STIB_SOCKET to its --socket, or stop it",
                state.display(),
                own.display()
            )));
        }
        // A service that is only stopped is no reason to start another daemon.
        if Path::new(paths::SYSTEM_WORKERS).exists() && !own_holds_waits() {
            return Self::at(Path::new(paths::SYSTEM_SOCKET));
        }
        if !may_be_first && !standalone::has_been_used(&state) {
            return Err(Failure::unreachable(
                "no daemon is running. `stib run` starts one of your own; or an admin can run \
                 `systemctl enable --now stibd.socket stibd`",
            ));
        }
        standalone::start(&state, own)?;
        note(&format!(
            "started a standalone daemon, with its state in {}",
            state.display()
        ));
        Self::at(own)
    }

    pub fn line(&self) -> io::Result<UnixStream> {
        self.client.line()
    }

    pub fn call<R: DeserializeOwned>(&mut self, call: &Call) -> Result<R, Failure> {
        self.call_within(call, Some(PATIENCE))
    }

    pub fn call_within<R: DeserializeOwned>(
        &mut self,
        call: &Call,
        limit: Option<Duration>,
    ) -> Result<R, Failure> {
        let reply = match &self.bus {
            Some(bus) => bus.call(call),
            None => self.client.call(call, limit),
        };
        reply.map_err(|error| self.explain(error))
    }

    /// Makes a call that changes nothing and may take long, again if the daemon restarts meanwhile.
    /// `None` if the deadline comes first.
    pub fn block<R: DeserializeOwned>(
        &mut self,
        call: &Call,
        deadline: Option<Instant>,
    ) -> Result<Option<R>, Failure> {
        loop {
            // Even a timeout of zero gives the daemon time to say that the wait is over.
            let left = deadline.map(|at| {
                at.saturating_duration_since(Instant::now())
                    .max(RETURN_PAUSE)
            });
            match self.client.call(call, left) {
                Ok(reply) => return Ok(Some(reply)),
                Err(CallError::Connection(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(None);
                }
                Err(CallError::Connection(error)) if is_dropped(&error) => {
                    self.await_return(deadline)?
                }
                Err(error) => return Err(self.explain(error)),
            }
        }
    }

    /// Makes a call that does no harm twice. Under a host, which outlives the daemon and ends this
    /// process when it gives up, that includes waiting for a daemon that is away.
    pub fn insist<R: DeserializeOwned>(call: &Call) -> Result<R, Failure> {
        let attempt = || Self::find().and_then(|mut daemon| daemon.call(call));
        let is_away = |failure: &Failure| failure.exit == UNREACHABLE;
        let mut outcome = attempt();
        let Some(socket) = sys::variable(WORKER_VARIABLE).and(sys::variable(SOCKET_VARIABLE))
        else {
            return outcome;
        };
        let mut remark = Some("waiting for the daemon to come back");
        while outcome.as_ref().is_err_and(is_away) {
            std::thread::sleep(RETURN_PAUSE);
            match knock(Path::new(&socket)) {
                Ok(()) => outcome = attempt(),
                Err(error) if is_absent(&error) => remark.take().into_iter().for_each(note),
                Err(_) => break,
            }
        }
        outcome
    }

    fn await_return(&mut self, deadline: Option<Instant>) -> Result<(), Failure> {
        let give_up = deadline
            .into_iter()
            .fold(Instant::now() + RETURN_TIME, Instant::min);
        while Instant::now() < give_up {
            std::thread::sleep(RETURN_PAUSE);
            if knock(&self.socket).is_ok() {
                *self = Self::at(&self.socket)?;
                return Ok(());
            }
        }
        Err(Failure::unreachable(
            "the daemon stopped, and has not come back. Its waits are kept; run this again once it is started",
        ))
    }

    fn explain(&self, error: CallError) -> Failure {
        match error {
            CallError::Refused(refused) if refused.code == "DAEMON_UNREACHABLE" => {
                Failure::unreachable(refused.message)
            }
            CallError::Refused(refused) => refused.into(),
            CallError::Unsupported => Failure::new(
                "DAEMON_TOO_OLD",
                "the daemon is too old for this. Update Stib, and restart stibd",
            ),
            CallError::Connection(error) if is_dropped(&error) => Failure::unreachable(
                "the daemon went away before it answered, so this may or may not have taken effect. \
                 Look with `stib monitor list` or `stib cards list` before you try again",
            ),
            CallError::Connection(error) => unreachable(&self.socket, &error),
        }
    }
}

/// Whether a daemon runs there. Calling the public socket would start a service that is stopped.
fn knock(socket: &Path) -> io::Result<()> {
    sockets::connect(&paths::workers_socket(socket)).map(drop)
}

/// The one socket to use, whether or not a daemon answers there.
fn settled_socket() -> Option<PathBuf> {
    let system = PathBuf::from(paths::SYSTEM_SOCKET);
    let is_preferred = |system: &PathBuf| system.exists() && !own_holds_waits();
    let given = sys::variable(SOCKET_VARIABLE).map(PathBuf::from);
    given.or_else(|| Some(system).filter(is_preferred))
}

fn own_holds_waits() -> bool {
    paths::state_folder().join(paths::HOLDS_WAITS_FILE).exists()
}

/// A standalone daemon comes first: while it runs it holds the state, so the user service cannot.
fn own_sockets() -> [PathBuf; 2] {
    let standalone = paths::state_folder().join(paths::SOCKET_FILE);
    [standalone, paths::user_service_socket()]
}

fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
    // Another user's runtime folder, as after `su`, is closed in this way. A sandbox says EPERM.
    matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused)
        || error.raw_os_error() == Some(rustix::io::Errno::ACCESS.raw_os_error())
}

fn is_dropped(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}

/// The sandbox that this process is in, if a socket's `error` points to one, and the way out.
fn sandbox(error: &io::Error) -> Option<&'static str> {
    if error.raw_os_error() != Some(rustix::io::Errno::PERM.raw_os_error()) {
        return None;
    }
    Some(
        if sys::variable("CODEX_SANDBOX_NETWORK_DISABLED").is_some() {
            "Codex's sandbox blocks it. Run this command again with escalated permissions. After `stib setup codex`, \
             one that reads or watches needs none if it stands alone, with no pipe or variable"
        } else if sys::variable("CLAUDECODE").is_some() {
            "Claude Code's sandbox blocks it. Run this command again outside the sandbox, with no pipe or redirection"
        } else {
            "a sandbox blocks it. Run this command outside the sandbox"
        },
    )
}

fn unreachable(socket: &Path, error: &io::Error) -> Failure {
    let remedy = if socket == Path::new(paths::SYSTEM_SOCKET) {
        "See `systemctl status stibd.socket stibd`"
    } else if sys::variable(SOCKET_VARIABLE).is_some() {
        "Start stibd there, or unset STIB_SOCKET"
    } else {
        "See `systemctl --user status stibd`, or stibd.log in the state folder"
    };
    let why = sandbox(error).map_or_else(|| format!("{error}. {remedy}"), String::from);
    Failure::unreachable(format!(
        "cannot reach the daemon at {}: {why}",
        socket.display()
    ))
}
