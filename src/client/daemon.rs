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

/// How long to wait for an ordinary reply. The wait may include the daemon's own start.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a blocking call waits for a stopped daemon to start again.
const RESTART_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// A connection to a daemon.
pub struct Daemon {
    client: Client,
    /// If set, calls go over D-Bus instead of the socket.
    bus: Option<BusClient>,
    socket: PathBuf,
}

impl Daemon {
    /// Connects to the caller's daemon. Starts a standalone daemon only if the caller has had one
    /// before.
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
        let bus = BusClient::for_socket(&self.socket).map_err(refused)?;
        // The socket says at once why a daemon cannot start; the bus only times out.
        if claim() != Claim::default() || !bus.has_daemon() {
            let own = self.status()?.card;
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

    /// Connects to the caller's daemon, and starts a standalone one if there is none.
    pub fn find_or_start() -> Result<Self, Failure> {
        Self::choose(true)
    }

    /// Connects to the daemon that [`Self::find`] would choose, but only if it is already running.
    pub fn running() -> Option<Self> {
        let sockets = fixed_socket().map_or_else(own_sockets, |socket| vec![socket]);
        sockets.iter().find_map(|socket| Self::running_at(socket))
    }

    pub fn running_at(socket: &Path) -> Option<Self> {
        check_running(socket)
            .and_then(|()| Self::connect(socket))
            .ok()
    }

    pub fn at(socket: &Path) -> Result<Self, Failure> {
        Self::connect(socket).map_err(|error| unreachable(socket, &error))
    }

    /// Connects without claiming to be any agent. This is for a daemon that the caller has started
    /// for itself.
    pub fn anonymous(socket: &Path) -> io::Result<Self> {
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

    fn choose(may_start_first: bool) -> Result<Self, Failure> {
        if let Some(socket) = fixed_socket() {
            if let Some(folder) = socket.parent().filter(|_| !socket.exists()) {
                standalone::await_state_owner(folder, || socket.exists());
            }
            return Self::at(&socket);
        }
        let (state, sockets) = (paths::state_folder(), own_sockets());
        let own = &paths::standalone_socket();
        let try_connect = || {
            sockets
                .iter()
                .find_map(|socket| match Self::connect(socket) {
                    Err(error) if is_absent(&error) => None,
                    found => Some(found.map_err(|error| unreachable(socket, &error))),
                })
        };
        if let Some(found) = try_connect() {
            return found;
        }
        let owner = standalone::await_state_owner(&state, || try_connect().is_some());
        if let Some(found) = try_connect() {
            return found;
        }
        if let Some(pid) = owner {
            return Err(Failure::unreachable(format!(
                "another stibd (pid {pid}) uses the state in {}, and does not listen at {}. Set \
                 STIB_SOCKET to its --socket, or stop it",
                state.display(),
                own.display()
            )));
        }
        // A service that is only stopped is no reason to start another daemon.
        if is_system_service_chosen() {
            return Self::at(Path::new(paths::SYSTEM_SOCKET));
        }
        if !may_start_first && !standalone::has_been_used(&state) {
            return Err(Failure::unreachable(
                "no daemon is running. `stib run` starts one of your own; or an admin can run \
                 `systemctl enable --now stibd.socket stibd`",
            ));
        }
        standalone::start_own()?;
        note(&format!(
            "started a standalone daemon, with its state in {}",
            state.display()
        ));
        Self::at(own)
    }

    /// A second handle to the socket, which another thread can shut down to end a blocked call.
    pub fn try_clone_stream(&self) -> io::Result<UnixStream> {
        self.client.try_clone_stream()
    }

    pub fn call<R: DeserializeOwned>(&mut self, call: &Call) -> Result<R, Failure> {
        self.call_within(call, Some(REPLY_TIMEOUT))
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
        reply.map_err(|error| self.to_failure(error))
    }

    /// Makes a read-only call that may take long, and repeats it if the daemon restarts meanwhile.
    /// `None` if the deadline comes first.
    pub fn call_until<R: DeserializeOwned>(
        &mut self,
        call: &Call,
        deadline: Option<Instant>,
    ) -> Result<Option<R>, Failure> {
        loop {
            // Even a timeout of zero gives the daemon time to say that the wait is over.
            let left = deadline.map(|at| {
                at.saturating_duration_since(Instant::now())
                    .max(RETRY_INTERVAL)
            });
            match self.client.call(call, left) {
                Ok(reply) => return Ok(Some(reply)),
                Err(CallError::Connection(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    return Ok(None);
                }
                Err(CallError::Connection(error)) if is_disconnect(&error) => {
                    self.await_restart(deadline)?
                }
                Err(error) => return Err(self.to_failure(error)),
            }
        }
    }

    /// Finds the daemon and makes a call that is safe to repeat. Under a host, this retries until
    /// an unreachable daemon is back. It needs no timeout: the host outlives the daemon, and ends
    /// this process when it gives up.
    pub fn call_with_retry<R: DeserializeOwned>(call: &Call) -> Result<R, Failure> {
        let attempt = || Self::find().and_then(|mut daemon| daemon.call(call));
        let is_unreachable = |failure: &Failure| failure.exit == UNREACHABLE;
        let mut outcome = attempt();
        let Some(socket) = sys::variable(WORKER_VARIABLE).and(sys::variable(SOCKET_VARIABLE))
        else {
            return outcome;
        };
        let mut notice = Some("waiting for the daemon to come back");
        while outcome.as_ref().is_err_and(is_unreachable) {
            std::thread::sleep(RETRY_INTERVAL);
            match check_running(Path::new(&socket)) {
                Ok(()) => outcome = attempt(),
                Err(error) if is_absent(&error) => notice.take().into_iter().for_each(note),
                Err(_) => break,
            }
        }
        outcome
    }

    fn await_restart(&mut self, deadline: Option<Instant>) -> Result<(), Failure> {
        let give_up = deadline
            .into_iter()
            .fold(Instant::now() + RESTART_TIMEOUT, Instant::min);
        while Instant::now() < give_up {
            std::thread::sleep(RETRY_INTERVAL);
            if check_running(&self.socket).is_ok() {
                *self = Self::at(&self.socket)?;
                return Ok(());
            }
        }
        Err(Failure::unreachable(
            "the daemon stopped, and has not come back. Its waits are kept; run this again once it is started",
        ))
    }

    fn to_failure(&self, error: CallError) -> Failure {
        match error {
            CallError::Refused(refused) if refused.code == "DAEMON_UNREACHABLE" => {
                Failure::unreachable(refused.message)
            }
            CallError::Refused(refused) => refused.into(),
            CallError::Unsupported => Failure::new(
                "DAEMON_TOO_OLD",
                "the daemon is too old for this. Update Stib, and run `stib daemon restart`",
            ),
            CallError::Connection(error) if is_disconnect(&error) => Failure::unreachable(
                "the daemon went away before it answered, so this may or may not have taken effect. \
                 Look with `stib monitor list` or `stib cards list` before you try again",
            ),
            CallError::Connection(error) => unreachable(&self.socket, &error),
        }
    }
}

/// Succeeds if a daemon is running at `socket`. This tries the workers' socket, because connecting
/// to the public one would start a stopped service.
fn check_running(socket: &Path) -> io::Result<()> {
    sockets::connect(&paths::workers_socket(socket)).map(drop)
}

/// The socket that must be used whether or not a daemon answers there: `STIB_SOCKET`, or else the
/// system service's.
fn fixed_socket() -> Option<PathBuf> {
    let system = PathBuf::from(paths::SYSTEM_SOCKET);
    let is_preferred = |system: &PathBuf| system.exists() && !own_daemon_has_waits();
    let given = sys::variable(SOCKET_VARIABLE).map(PathBuf::from);
    given.or_else(|| Some(system).filter(is_preferred))
}

/// Whether the system service is the caller's daemon, even if it is stopped.
pub fn is_system_service_chosen() -> bool {
    sys::variable(SOCKET_VARIABLE).is_none()
        && Path::new(paths::SYSTEM_WORKERS).exists()
        && !own_daemon_has_waits()
}

fn own_daemon_has_waits() -> bool {
    paths::state_folder().join(paths::HOLDS_WAITS_FILE).exists()
}

/// The sockets of the caller's own daemons. The standalone one comes first: while it runs it locks
/// the state, so the user service cannot run. Once the service has taken over, it is only a link.
fn own_sockets() -> Vec<PathBuf> {
    let sockets = [paths::standalone_socket(), paths::user_service_socket()];
    sockets
        .into_iter()
        .filter(|socket| !socket.is_symlink())
        .collect()
}

fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, NotADirectory, NotFound};
    // EACCES means another user's runtime folder, as after `su`. A sandbox gives EPERM instead.
    matches!(error.kind(), NotFound | NotADirectory | ConnectionRefused)
        || error.raw_os_error() == Some(rustix::io::Errno::ACCESS.raw_os_error())
}

fn is_disconnect(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset)
}

/// If a socket's `error` suggests a sandbox: which sandbox, and how to run outside it.
fn sandbox_advice(error: &io::Error) -> Option<&'static str> {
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
    let why = sandbox_advice(error).map_or_else(|| format!("{error}. {remedy}"), String::from);
    Failure::unreachable(format!(
        "cannot reach the daemon at {}: {why}",
        socket.display()
    ))
}
