//! Starts a worker as its owner, and kills what it leaves behind. This is all that differs between
//! the system service, the user service and a standalone daemon.

pub mod permitted;
mod scopes;
pub mod spawner;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::api::replies::Mode;
use crate::api::workers::{Pass, Role};
use crate::api::{WORKER_VARIABLE, frames};
use crate::model::environment::Environment;
use crate::model::ids::{CardId, ProcessId, Uid, WorkerId};
use crate::model::wait::exit::ResourceLimits;
use crate::sys::{self, Context, accounts, descendants, descriptors, paths, process};
use scopes::{Manager, Scopes};

const WORKER_PROGRAM: &str = "stib-worker";

/// Identifies a worker, with its role, owner and card.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub role: Role,
    pub worker: WorkerId,
    pub owner: Uid,
    pub card: CardId,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LaunchRequest {
    pub label: Label,
    pub ticket: String,
    pub socket: PathBuf,
    #[serde(default)]
    pub ceilings: ResourceLimits,
}

pub enum Launcher {
    /// Asks `stib-spawn`.
    Spawner,
    /// Starts children of its own, each in a scope of the user's manager if there is one.
    Own {
        worker: PathBuf,
        scopes: Option<Scopes>,
    },
}

impl Launcher {
    pub fn new(mode: Mode) -> io::Result<Self> {
        // Looked up once: after an upgrade, this process no longer knows its own path.
        let worker = paths::sibling(WORKER_PROGRAM)?;
        let scopes = (mode == Mode::User).then(|| Scopes::new(Manager::User));
        Ok(match mode {
            Mode::System => Self::Spawner,
            Mode::User | Mode::Standalone => Self::Own { worker, scopes },
        })
    }

    pub async fn start(&self, order: LaunchRequest) -> io::Result<ProcessId> {
        match self {
            Self::Spawner => spawner::start(order).await,
            Self::Own { worker, scopes } => {
                // The daemon's own HOME overrides the account's, since it was set on purpose.
                let mut variables = accounts::basic_variables(order.label.owner);
                variables.extend(sys::variable("HOME").map(|home| ("HOME".into(), home)));
                start_worker((worker, &[]), &variables, &order, scopes.as_ref()).await
            }
        }
    }

    /// Kills a worker, if it still runs, and whatever it has left behind.
    pub async fn clear(&self, label: Label, worker: ProcessId) {
        let cleared = match self {
            Self::Spawner => spawner::clear(label).await,
            Self::Own { scopes, .. } => {
                let in_scope = match scopes {
                    Some(scopes) => scopes.clear(label).await,
                    None => Ok(()),
                };
                // The user service also has workers that it took over from a standalone daemon.
                let killed =
                    tokio::task::spawn_blocking(move || kill_without_scope(label, worker)).await;
                in_scope.and(killed.unwrap_or_else(|error| Err(error.into())))
            }
        };
        if let Err(error) = cleared {
            tracing::warn!(
                card = label.card.0,
                "card {}: processes may be left: {error}",
                label.card
            );
        }
    }
}

/// Kills a worker that has no scope, and the processes that it has left.
fn kill_without_scope(label: Label, worker: ProcessId) -> io::Result<()> {
    // A pid is not reused while it is a session's id, so a reused pid means that the session is
    // empty.
    let is_reused = process::stat(worker.pid).is_some_and(|stat| stat.id != worker);
    let session = Some(worker.pid).filter(|_| !is_reused);
    let killed =
        descendants::kill_leftovers(session, &format!("{WORKER_VARIABLE}={}", label.worker));
    process::signal(worker, Signal::KILL);
    killed
        .then_some(())
        .ok_or_else(|| io::Error::other("they did not end when killed"))
}

/// Starts a worker, which does nothing until it has read its [`Pass`] from stdin. The pass is sent
/// only once the worker is in its scope, so nothing that the worker starts can be outside the
/// scope.
async fn start_worker(
    (program, arguments): (&Path, &[String]),
    variables: &Environment,
    order: &LaunchRequest,
    scopes: Option<&Scopes>,
) -> io::Result<ProcessId> {
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(variables)
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .context(format_args!("cannot run {}", program.display()))?;
    let stat = child.id().and_then(|pid| process::stat(pid.cast_signed()));
    let (Some(stat), Some(mut stdin)) = (stat, child.stdin.take()) else {
        return Err(io::Error::other("the new worker cannot be seen in /proc"));
    };
    // While the child is not reaped, its pid cannot come to mean another process.
    let limited = descriptors::restore_limit(stat.id.pid);
    let entered = match scopes {
        Some(scopes) => scopes.enter(order.label, order.ceilings, stat.id.pid).await,
        None => Ok(()),
    };
    tokio::spawn(async move { child.wait().await });
    entered?;
    limited.context("cannot set the new worker's limit on open files")?;
    let pass = Pass {
        role: order.label.role,
        worker: order.label.worker,
        ticket: order.ticket.clone(),
        socket: order.socket.clone(),
    };
    stdin
        .write_all(&frames::encode(&pass)?)
        .await
        .context("the new worker ended at once")?;
    Ok(stat.id)
}
