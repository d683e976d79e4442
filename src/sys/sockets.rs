//! Unix sockets that are named by a path.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    UnixStream::connect(path)
}
