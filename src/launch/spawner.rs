//! `stib-spawn`, the only part of Stib that runs as root. It serves the daemon alone, and can only
//! start `stib-worker` as a permitted account, in a scope, clear such scopes, and say what it
//! sees of an account.
//!
//! It exists because children inherit their unit's sandbox, which would break git, sudo and the
//! agents' own sandboxes, and because polkit cannot narrow what a transient unit may do.

use std::ffi::CString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use nix::unistd::{User, initgroups, setgid, setuid};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::scopes::{Manager, Scopes};
use super::{Label, LaunchRequest, WORKER_PROGRAM, permitted, start_worker};
use crate::api::frames::{self, Reader};
use crate::config::service::{Accounts, ServiceConfig};
use crate::model::ids::{ProcessId, Uid};
use crate::sys::accounts::identity::Observation;
use crate::sys::accounts::observer::Observer;
use crate::sys::{self, Context, accounts, descriptors, paths};

const DAEMON_ACCOUNT: &str = "stib";
const BECOME_FLAG: &str = "--become";
const FRAME_BYTES: usize = 64 * 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Start(LaunchRequest),
    Clear(Label),
    CheckAccount(Uid),
}

pub(super) async fn start(order: LaunchRequest) -> io::Result<ProcessId> {
    ask(&Request::Start(order)).await
}

pub(super) async fn clear(label: Label) -> io::Result<()> {
    ask(&Request::Clear(label)).await
}

/// Returns what root sees of a uid's account, and the reason if nothing may run as that account.
pub async fn check_account(uid: Uid) -> io::Result<(Observation, Option<String>)> {
    ask(&Request::CheckAccount(uid)).await
}

async fn ask<T: DeserializeOwned>(request: &Request) -> io::Result<T> {
    let exchange = async {
        let mut stream = UnixStream::connect(paths::SPAWNER_SOCKET).await?;
        stream.write_all(&frames::encode(request)?).await?;
        Reader::new(BufReader::new(stream), FRAME_BYTES)
            .read::<Result<T, String>>()
            .await
    };
    let answer = timeout(REQUEST_TIMEOUT, exchange)
        .await
        .unwrap_or_else(|late| Err(late.into()));
    answer
        .context(
            "no answer from the spawner (see `systemctl status stib-spawn.socket stib-spawn`)",
        )?
        .map_err(io::Error::other)
}

pub fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.as_slice() {
        [] => {
            sys::log::start("stib-spawn");
            sys::runtime().and_then(|runtime| runtime.block_on(serve()))
        }
        [flag, uid] if flag == BECOME_FLAG => become_worker(uid),
        _ => Err(io::Error::other(
            "it takes no arguments; systemd starts it through stib-spawn.socket",
        )),
    };
    result
        .inspect_err(|error| eprintln!("stib-spawn: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Drops root and executes the worker. This runs in a new process, since looking up an account's
/// groups is not safe between fork and exec.
fn become_worker(uid: &str) -> io::Result<()> {
    let user = accounts::find(Uid(uid.parse().map_err(io::Error::other)?))?;
    let worker = paths::sibling(WORKER_PROGRAM)?;
    initgroups(&CString::new(user.name)?, user.gid)?;
    setgid(user.gid)?;
    setuid(user.uid)?;
    Err(Command::new(worker).exec())
}

struct Spawner {
    program: PathBuf,
    scopes: Scopes,
    last_good: Mutex<Option<Accounts>>,
    observer: Observer,
}

async fn serve() -> io::Result<()> {
    let listener = descriptors::activated_socket()?
        .ok_or_else(|| io::Error::other("start stib-spawn.socket instead"))?;
    listener.set_nonblocking(true)?;
    let listener = UnixListener::from_std(listener)?;
    let daemon = User::from_name(DAEMON_ACCOUNT)?
        .ok_or_else(|| io::Error::other("there is no account stib; run systemd-sysusers"))?;
    let spawner = Arc::new(Spawner {
        program: std::env::current_exe()?,
        scopes: Scopes::new(Manager::System),
        last_good: Mutex::default(),
        observer: Observer::default(),
    });
    if let Err(error) = spawner.accounts() {
        tracing::error!("{error}");
    }
    loop {
        let (stream, _) = listener.accept().await?;
        match stream.peer_cred().map(|credentials| credentials.uid()) {
            Ok(uid) if uid == daemon.uid.as_raw() => {
                drop(tokio::spawn(Arc::clone(&spawner).answer(stream)))
            }
            caller => tracing::warn!(
                "refused a caller that is not the daemon: uid {:?}",
                caller.ok()
            ),
        }
    }
}

impl Spawner {
    async fn answer(self: Arc<Self>, stream: UnixStream) -> io::Result<()> {
        let mut reader = Reader::new(BufReader::new(stream), FRAME_BYTES);
        let message = |error: io::Error| error.to_string();
        let answer = match timeout(REQUEST_TIMEOUT, reader.read()).await?? {
            Request::Start(order) => frames::encode(&self.start(&order).await.map_err(message)),
            Request::Clear(label) => {
                frames::encode(&self.scopes.clear(label).await.map_err(message))
            }
            Request::CheckAccount(uid) => {
                frames::encode(&self.check_account(uid).await.map_err(message))
            }
        };
        reader.get_mut().write_all(&answer?).await
    }

    /// Reads `[accounts]` from root's own file, never from the daemon. If the file is bad, the last
    /// good settings stay.
    fn accounts(&self) -> io::Result<Accounts> {
        let mut last_good = self.last_good.lock();
        match ServiceConfig::load(Path::new(paths::SYSTEM_CONFIG)) {
            Ok(config) => Ok(last_good.insert(config.accounts).clone()),
            Err(error) => last_good.clone().ok_or(error),
        }
    }

    /// Checks on another thread, so that one account's slow directory service delays no other
    /// account.
    async fn check_account(
        self: &Arc<Self>,
        uid: Uid,
    ) -> io::Result<(Observation, Option<String>)> {
        let (this, settings) = (Arc::clone(self), self.accounts());
        let checked = spawn_blocking(move || {
            let refusal = match settings {
                Ok(settings) => permitted::check(uid, &settings).err(),
                Err(error) => Some(error.to_string()),
            };
            (this.observer.observe(uid), refusal)
        });
        Ok(checked.await?)
    }

    async fn start(&self, order: &LaunchRequest) -> io::Result<ProcessId> {
        let (owner, settings) = (order.label.owner, self.accounts()?);
        let checked = spawn_blocking(move || permitted::check(owner, &settings)).await?;
        checked.map_err(io::Error::other)?;
        let arguments = [BECOME_FLAG.into(), owner.to_string()];
        start_worker(
            (&self.program, &arguments),
            &accounts::basic_variables(owner),
            order,
            Some(&self.scopes),
        )
        .await
    }
}
