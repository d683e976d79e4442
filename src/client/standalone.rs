//! Starting a standalone daemon for the caller, where no service is installed.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::failure::Failure;
use crate::api::WORKER_VARIABLE;
use crate::sys::{self, Context, paths, process, sockets};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const START_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How long to wait for the daemon that has locked the state to finish starting or stopping, or to
/// recreate its socket.
const STATE_OWNER_TIMEOUT: Duration = Duration::from_secs(10);
const STATE_OWNER_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// The only variables that the daemon inherits. It outlives this shell, so it must get none of the
/// shell's secrets.
const KEPT_VARIABLES: [&str; 2] = ["HOME", "XDG_CONFIG_HOME"];
/// These variables show that the caller runs under a worker or in a sandbox. A daemon started from
/// there would be killed with it, or share its limits.
const CONFINEMENT_VARIABLES: [&str; 3] = [
    WORKER_VARIABLE,
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "SANDBOX_RUNTIME",
];

/// Whether a daemon has ever run with this state folder. The database may since have been lost,
/// which the daemon reports when it starts.
pub fn has_been_used(state: &Path) -> bool {
    let files = [
        paths::DATABASE_FILE,
        paths::ACKNOWLEDGED_FILE,
        paths::LOCK_FILE,
    ];
    files.iter().any(|name| state.join(name).exists())
}

/// If a daemon has locked this state folder, waits a while for `is_ready`. Returns that daemon's
/// pid if the wait times out while it still runs.
pub fn await_state_owner(state: &Path, is_ready: impl Fn() -> bool) -> Option<i32> {
    // The kernel names a file by its real path, also after the file or its folder was deleted.
    let lock = state.ancestors().find_map(|folder| {
        let rest = state.strip_prefix(folder).ok()?;
        Some(
            folder
                .canonicalize()
                .ok()?
                .join(rest)
                .join(paths::LOCK_FILE),
        )
    })?;
    let mut pids = process::all().map(|process| process.id.pid);
    let owner = pids.find(|pid| is_daemon_with(*pid, &lock))?;
    let deadline = Instant::now() + STATE_OWNER_TIMEOUT;
    while !is_ready() && is_daemon_with(owner, &lock) {
        if Instant::now() > deadline {
            return Some(owner);
        }
        std::thread::sleep(STATE_OWNER_POLL_INTERVAL);
    }
    None
}

fn is_daemon_with(pid: i32, lock: &Path) -> bool {
    let process = Path::new("/proc").join(pid.to_string());
    let is_lock = |target: PathBuf| {
        let rest = (target.as_os_str().as_bytes()).strip_prefix(lock.as_os_str().as_bytes());
        matches!(rest, Some(b"" | b" (deleted)"))
    };
    std::fs::read(process.join("comm")).is_ok_and(|name| name == b"stibd\n")
        && (process
            .join("fd")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten())
        .any(|descriptor| descriptor.path().read_link().is_ok_and(is_lock))
}

pub fn start(state: &Path, socket: &Path) -> Result<(), Failure> {
    if CONFINEMENT_VARIABLES
        .iter()
        .any(|name| sys::variable(name).is_some())
    {
        return Err(Failure::unreachable(
            "no daemon is running, and none is started from inside a sandbox, an agent's host or a \
             monitor. Run `stib status` in a plain terminal",
        ));
    }
    let started = sys::create_private_folder(state)
        .context(state.display())
        .and_then(|()| {
            // Of several verbs that start at once, one starts the daemon and the others find it.
            let start_lock = File::create(state.join("starting"))?;
            start_lock.lock()?;
            match sockets::connect(socket) {
                Ok(_) => Ok(()),
                Err(_) => spawn(
                    Command::new(paths::sibling("stibd")?).process_group(0),
                    state,
                    socket,
                )
                .map(drop),
            }
        });
    started
        .map_err(|error| Failure::unreachable(format!("cannot start a standalone daemon: {error}")))
}

/// Starts `stibd`, and returns once it listens.
pub fn spawn(stibd: &mut Command, state: &Path, socket: &Path) -> io::Result<Child> {
    let log = state.join("stibd.log");
    let given: Vec<_> = stibd
        .get_envs()
        .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
        .collect();
    let mut daemon = stibd
        .arg("--state-dir")
        .arg(state)
        .env_clear()
        .envs(sys::variables().filter(|(name, _)| KEPT_VARIABLES.contains(&name.as_str())))
        .envs(given)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?)
        .spawn()
        .context("stibd, which belongs beside stib")?;
    let deadline = Instant::now() + START_TIMEOUT;
    while sockets::connect(socket).is_err() {
        if daemon.try_wait()?.is_some() || Instant::now() > deadline {
            let logged = std::fs::read_to_string(&log)?;
            let logged = logged
                .split_once("ERROR ")
                .map_or("it did not come up", |(_, error)| error.trim());
            return Err(io::Error::other(format!(
                "{logged} (from {})",
                log.display()
            )));
        }
        std::thread::sleep(START_POLL_INTERVAL);
    }
    Ok(daemon)
}
