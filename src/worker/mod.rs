//! `stib-worker`: does all that needs a person's identity, as that person, in a scope of its own.

pub mod scope_limits;
pub mod reconnecting_link;
pub mod one_shot;
pub mod environment;
mod directory;
mod host;
mod link;
mod notifier;
pub mod output;
mod pipes;
mod poller;
mod relay;
mod runner;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use crate::api::frames;
use crate::api::workers::{Pass, Role};
use crate::sys::{descendants, paths, sockets};

/// What makes `stib` a worker.
pub const GUEST_ARGUMENT: &str = "--worker";
const PASS_BYTES: usize = 16 * 1024;

pub fn main() -> ExitCode {
    if std::env::args_os().len() > 1 {
        eprintln!("stib-worker is started by stibd, and takes no arguments. See `stib --help`");
        return ExitCode::from(2);
    }
    // No pass means that no scope could be made, and that the launcher has said so.
    let Ok(pass) = frames::read(&mut io::stdin().lock(), PASS_BYTES) else {
        return ExitCode::FAILURE;
    };
    finish(work(&pass))
}

/// The workers that are few and need much code. They run as `stib`, so that `stib-worker`, of which
/// many stay resident, stays small.
pub fn guest_main() -> ExitCode {
    let served =
        frames::read(&mut io::stdin().lock(), PASS_BYTES).and_then(|pass: Pass| match pass.role {
            Role::Poller => poller::serve(&pass),
            Role::Errand => errand::serve(&pass),
            Role::Relay => relay::serve(&pass),
            _ => Err(io::ErrorKind::Unsupported.into()),
        });
    finish(served)
}

fn become_guest(pass: &Pass) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    frames::write(writer, pass)?;
    Err(Command::new(paths::sibling("stib")?)
        .arg(GUEST_ARGUMENT)
        .stdin(reader)
        .exec())
}

fn finish(result: io::Result<()>) -> ExitCode {
    descendants::clear();
    result
        .inspect_err(|error| eprintln!("stib-worker: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn work(pass: &Pass) -> io::Result<()> {
    // Out of reach of the terminal that a standalone daemon was started from.
    rustix::process::setsid()?;
    // The launcher's own is too strict for a repository that is shared.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    descendants::keep_orphans()?;
    sockets::await_remaking(&paths::workers_socket(&pass.socket));
    match pass.role {
        Role::Runner => runner::serve(pass),
        Role::Host => host::serve(pass),
        Role::Relay | Role::Poller | Role::Errand => become_guest(pass),
    }
}
