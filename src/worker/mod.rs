//! The workers, which do all that needs a person's identity, as that person, each in its own scope.
//!
//! The daemon always starts `stib-worker`. Runners, jobs and hosts stay resident in numbers, so that
//! program holds only their code. For the roles that need TLS, D-Bus, WebSockets or GitHub, it
//! replaces itself with `stib-worker-full`.

mod directory;
mod environment;
mod host;
mod job;
mod link;
mod listener;
pub mod notifier;
pub mod one_shot;
pub mod output;
mod pipes;
mod reconnecting_link;
mod relay;
mod runner;
mod scope_limits;
pub mod timeout;
mod watcher;

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use crate::api::frames;
use crate::api::workers::{Pass, Role};
use crate::sys::{Context, descendants, paths, sockets};

const PROGRAM: &str = "stib-worker";
const FULL_PROGRAM: &str = "stib-worker-full";
/// The kernel cuts a process's name to this length.
const PROCESS_NAME_BYTES: usize = 15;
const PASS_BYTES: usize = 16 * 1024;

/// Whether a process with this name in /proc runs one of the worker programs.
pub fn is_worker_name(name: &str) -> bool {
    name == PROGRAM || name == &FULL_PROGRAM[..PROCESS_NAME_BYTES]
}

/// `stib-worker`.
pub fn main() -> ExitCode {
    run(PROGRAM, |pass| {
        isolate(pass)?;
        match pass.role {
            Role::Runner => runner::serve(pass),
            Role::Job => job::serve(pass),
            Role::Host => host::serve(pass),
            Role::Relay | Role::Watcher | Role::Poller | Role::OneShot | Role::Listener => {
                exec_full_program(pass)
            }
        }
    })
}

/// `stib-worker-full`. It takes over a process that `stib-worker` has already isolated.
pub fn full_main(probe: one_shot::Probe) -> ExitCode {
    run(FULL_PROGRAM, |pass| match pass.role {
        Role::Relay => relay::serve(pass),
        Role::Watcher | Role::Poller => watcher::serve(pass),
        Role::OneShot => one_shot::serve(pass, probe),
        Role::Listener => listener::serve(pass),
        Role::Runner | Role::Job | Role::Host => Err(io::ErrorKind::Unsupported.into()),
    })
}

/// Reads the pass from stdin, calls `serve`, and ends any process that is left.
fn run(program: &str, serve: impl FnOnce(&Pass) -> io::Result<()>) -> ExitCode {
    if std::env::args_os().len() > 1 {
        eprintln!("{program} is started by stibd, and takes no arguments. See `stib --help`");
        return ExitCode::from(2);
    }
    // No pass means that no scope could be made, which the launcher has already reported.
    let Ok(pass) = frames::read(&mut io::stdin().lock(), PASS_BYTES) else {
        return ExitCode::FAILURE;
    };
    let served = serve(&pass);
    descendants::clear();
    served
        .inspect_err(|error| eprintln!("{program}: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Separates this process from its launcher, and makes it the reaper of its descendants.
fn isolate(pass: &Pass) -> io::Result<()> {
    // Leaves the terminal that a standalone daemon was started from.
    rustix::process::setsid()?;
    // The launcher's umask is too strict for a repository that is shared.
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    descendants::keep_orphans()?;
    sockets::await_recreation(&paths::workers_socket(&pass.socket));
    Ok(())
}

fn exec_full_program(pass: &Pass) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    frames::write(writer, pass)?;
    let program = paths::sibling(FULL_PROGRAM)?;
    Err(Command::new(&program).stdin(reader).exec()).context(program.display())
}
