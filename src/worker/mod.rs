//! `stib-worker`: does all that needs a person's identity, as that person, in a scope of its own.

mod agent_process;
mod host;
mod link;
mod output;
mod pipes;
mod poller;
mod runner;
mod surroundings;

use std::io;
use std::process::ExitCode;

use crate::api::frames;
use crate::api::workers::{Pass, Role};
use crate::sys::descendants;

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
    let result = work(&pass);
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
    match pass.role {
        Role::Runner => runner::serve(pass),
        Role::Host => host::serve(pass),
        Role::Poller => poller::serve(pass),
    }
}
