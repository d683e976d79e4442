//! Starting and stopping a standalone daemon for the caller, where no service is installed.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;

use super::failure::Failure;
use crate::api::WORKER_VARIABLE;
use crate::api::replies::Status;
use crate::model::ids::{ProcessId, Uid};
use crate::sys::{self, Context, accounts, paths, process, sockets};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const STOP_TIMEOUT: Timespec = Timespec {
    tv_sec: 60,
    tv_nsec: 0,
};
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
    let lock = lock_file(state)?;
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

/// The kernel names a file by its real path, also after the file or its folder was deleted.
fn lock_file(state: &Path) -> Option<PathBuf> {
    state.ancestors().find_map(|folder| {
        let (real, rest) = (
            folder.canonicalize().ok()?,
            state.strip_prefix(folder).ok()?,
        );
        Some(real.join(rest).join(paths::LOCK_FILE))
    })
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

pub fn is_confined() -> bool {
    CONFINEMENT_VARIABLES
        .iter()
        .any(|name| sys::variable(name).is_some())
}

/// Starts a daemon on the caller's usual state, which a user service may have had until now.
pub fn start_own() -> Result<(), Failure> {
    let socket = paths::standalone_socket();
    start(&paths::state_folder(), &socket, &[])?;
    let service = paths::user_service_socket();
    if is_left_behind(&service) {
        // Another command may be making the same links just now.
        let _ = forward(&service, &socket);
    }
    Ok(())
}

/// Whether a stopped service of the caller's had `socket`, and no other daemon has taken its place.
/// After `su`, the runtime folder can be another user's.
fn is_left_behind(socket: &Path) -> bool {
    let is_own = |folder: &Path| {
        (folder.symlink_metadata()).is_ok_and(|found| Uid(found.uid()) == accounts::current())
    };
    let workers = paths::workers_socket(socket);
    socket.parent().is_some_and(is_own) && !workers.is_symlink() && !sockets::is_listening(&workers)
}

/// Links a stopped daemon's sockets to its successor's. Agents and jobs that it started still call
/// the old ones.
pub fn forward(old: &Path, new: &Path) -> io::Result<()> {
    let workers = (paths::workers_socket(old), paths::workers_socket(new));
    for (old, new) in [(old.into(), new.into()), workers] {
        if old.parent().is_some_and(Path::exists) {
            let linked = sys::remove_if_exists(&old).and_then(|()| symlink(new, &old));
            linked.context(old.display())?;
        }
    }
    Ok(())
}

fn start(state: &Path, socket: &Path, options: &[OsString]) -> Result<(), Failure> {
    if is_confined() {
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
                    Command::new(paths::sibling("stibd")?)
                        .args(options)
                        .process_group(0),
                    state,
                    socket,
                )
                .map(drop),
            }
        });
    started
        .map_err(|error| Failure::unreachable(format!("cannot start a standalone daemon: {error}")))
}

/// Ends the daemon that gave `status`, and returns once it has exited.
pub fn stop(status: &Status) -> Result<(), Failure> {
    let daemon = process_of(status)?;
    let Some(exited) = process::open(daemon)? else {
        return Ok(());
    };
    process::signal(daemon, Signal::TERM);
    let ready = poll(
        &mut [PollFd::new(&exited, PollFlags::IN)],
        Some(&STOP_TIMEOUT),
    );
    match ready.map_err(io::Error::from)? {
        0 => Err(Failure::unreachable(format!(
            "the daemon has not stopped. Its state is safe if you kill it: kill -9 {}",
            daemon.pid
        ))),
        _ => Ok(()),
    }
}

/// Replaces the daemon that gave `status` with the `stibd` beside this program, on the same state, socket and settings.
pub fn restart(status: &Status) -> Result<(), Failure> {
    let mut options = vec!["--socket".into(), status.socket.clone().into()];
    if let Some(config) = config_file(process_of(status)?)? {
        options.extend(["--config".into(), config.into()]);
    }
    stop(status)?;
    start(&status.state_dir, &status.socket, &options)
}

/// In another PID namespace, the daemon's pid is that of some other process, or of none.
fn process_of(status: &Status) -> Result<ProcessId, Failure> {
    let lock = lock_file(&status.state_dir).unwrap_or_default();
    let pid = Some(status.pid.cast_signed()).filter(|pid| is_daemon_with(*pid, &lock));
    let stat = pid.and_then(process::stat).ok_or_else(|| {
        Failure::unreachable(
            "the daemon's process cannot be seen from here. Run this where it was started",
        )
    })?;
    Ok(stat.id)
}

/// The file from which the caller's own daemon has its settings.
pub fn settings_file(status: &Status) -> Result<PathBuf, Failure> {
    let daemon = process_of(status)?;
    let variables = process::variables(daemon.pid).unwrap_or_default();
    let usual = paths::own_service_config(&|name| variables.get(name).cloned());
    Ok(config_file(daemon)?.unwrap_or(usual))
}

/// The file that the daemon was given as `--config`, if any.
fn config_file(daemon: ProcessId) -> io::Result<Option<PathBuf>> {
    let words = process::command_line(daemon);
    let given = words
        .iter()
        .enumerate()
        .find_map(|(at, word)| match word.as_str() {
            "--config" => words.get(at + 1).map(String::as_str),
            _ => word.strip_prefix("--config="),
        });
    let directory = std::fs::read_link(format!("/proc/{}/cwd", daemon.pid))?;
    Ok(given.map(|file| directory.join(file)))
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
