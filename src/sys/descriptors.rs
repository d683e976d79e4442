//! File descriptors: their limit, waiting on them, and the two ways of adopting one that have no
//! safe interface.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The limit that this process was started with, if it has raised it.
static FIRST_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit to the hard one. The daemon holds two descriptors for each worker.
pub fn raise_limit() {
    let first = getrlimit(Resource::Nofile);
    let raised = Rlimit {
        current: first.maximum,
        ..first
    };
    if first != raised {
        match setrlimit(Resource::Nofile, raised) {
            Ok(()) => drop(FIRST_LIMIT.set(first)),
            Err(error) => tracing::warn!("cannot raise the limit on open files: {error}"),
        }
    }
}

/// Gives a child the limit that it would have inherited. Programs that use `select`, or close
/// every possible descriptor, depend on a low one.
pub fn restore_limit(child: i32) -> io::Result<()> {
    if let (Some(first), Some(child)) = (FIRST_LIMIT.get(), Pid::from_raw(child)) {
        prlimit(Some(child), Resource::Nofile, *first)?;
    }
    Ok(())
}

/// Whether one of `sources` can be read, or has ended, within `limit`.
pub fn await_readable(sources: &[BorrowedFd], limit: Duration) -> bool {
    let interest = |source| PollFd::new(source, PollFlags::IN);
    let mut interests: Vec<PollFd> = sources.iter().map(interest).collect();
    matches!(
        poll(&mut interests, Timespec::try_from(limit).ok().as_ref()),
        Ok(1..)
    )
}

/// Lets a task wait until `descriptor` is readable.
pub fn watch(descriptor: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, Interest::READABLE) }?)
}

/// The socket that systemd activated this process for, the first time that it is asked for.
pub fn activated_socket() -> io::Result<Option<UnixListener>> {
    static TAKEN: AtomicBool = AtomicBool::new(false);
    if TAKEN.swap(true, Ordering::Relaxed) {
        return Ok(None);
    }
    // SAFETY: systemd opened this descriptor for this very process, and it is taken only once.
    let listener = |descriptor| unsafe { UnixListener::from_raw_fd(descriptor) };
    Ok(sd_notify::listen_fds()?.next().map(listener))
}
