//! The two places where a descriptor crosses into the runtime. Neither has a safe interface.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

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
