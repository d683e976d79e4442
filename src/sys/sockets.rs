//! Unix sockets that are named by a path, of any length.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// How long a daemon may take to recreate a deleted socket, even if it must restart to get its
/// folder under `/run` back.
pub const RECREATION_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_path(path, |path| UnixStream::connect(path))
}

pub fn bind(path: &Path) -> io::Result<UnixListener> {
    by_short_path(path, |path| UnixListener::bind(path))
}

/// Waits for a daemon to recreate its socket, if the socket has been deleted.
pub fn await_recreation(path: &Path) {
    let deadline = Instant::now() + RECREATION_TIMEOUT;
    while !path.exists() && Instant::now() < deadline {
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Fails with `AGAIN` if the server's queue is full.
pub fn connect_without_waiting(address: &SocketAddrUnix) -> Result<OwnedFd, Errno> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, address).map(|()| socket)
}

/// Whether a process listens there. Unlike [`connect`], this does not wait while its queue is full.
pub fn is_listening(path: &Path) -> bool {
    let attempt = |path: &Path| {
        let connected = connect_without_waiting(&SocketAddrUnix::new(path)?);
        Ok(matches!(connected, Ok(_) | Err(Errno::AGAIN)))
    };
    by_short_path(path, attempt).unwrap_or(false)
}

/// Calls `act` with a path that fits the 107 bytes of a socket's address. A longer path goes
/// through a descriptor of its folder.
fn by_short_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if SocketAddr::from_pathname(path).is_err() => {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
            let folder = rustix::fs::open(folder, flags, Mode::empty())?;
            act(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}
