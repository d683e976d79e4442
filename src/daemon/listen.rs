//! The daemon's two sockets.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener as BlockingListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::UnixListener;

use crate::api::frames;
use crate::api::replies::Mode;
use crate::api::varlink::Response;
use crate::model::refusal::Refusal;
use crate::sys::{Context, paths};

/// The pause after a failed `accept`, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener(UnixListener);

impl Listener {
    /// Loses no connection if it is cancelled.
    pub async fn accept(&mut self) -> tokio::net::UnixStream {
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => return stream,
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }
}

pub struct Sockets {
    pub path: PathBuf,
    pub public: Listener,
    /// Never socket-activated, or a host that calls again would undo `systemctl stop`.
    pub workers: Listener,
}

impl Sockets {
    pub fn open(
        activated: Option<&BlockingListener>,
        path: PathBuf,
        mode: Mode,
    ) -> io::Result<Self> {
        let public = match activated {
            Some(activated) => activated.try_clone()?,
            None => bind(&std::path::absolute(path)?, mode)?,
        };
        let address = public.local_addr()?;
        let path = address
            .as_pathname()
            .ok_or_else(|| io::Error::other("the socket must have a path"))?;
        Ok(Self {
            workers: into_runtime(bind(&paths::workers_socket(path), mode)?)?,
            public: into_runtime(public)?,
            path: path.into(),
        })
    }
}

/// Answers those for whom systemd has started a daemon that cannot run. Left waiting, they would
/// have it started again without end.
pub fn turn_away(activated: &BlockingListener, mode: Mode) -> io::Result<()> {
    let manager = if mode == Mode::User { " --user" } else { "" };
    let response = Response::from(Err(Refusal::CannotStart(manager)));
    activated.set_nonblocking(true)?;
    while let Ok((caller, _)) = activated.accept() {
        // It may have left.
        let _ = frames::write(caller, &response);
    }
    Ok(())
}

fn bind(path: &Path, mode: Mode) -> io::Result<BlockingListener> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).context(format_args!("cannot make {}", folder.display()))?;
    }
    let is_socket = path
        .symlink_metadata()
        .is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    let listener = BlockingListener::bind(path).context(format_args!(
        "cannot listen on {} (--socket names another path)",
        path.display()
    ))?;
    let permissions = if mode == Mode::System { 0o666 } else { 0o600 };
    fs::set_permissions(path, Permissions::from_mode(permissions))?;
    Ok(listener)
}

fn into_runtime(listener: BlockingListener) -> io::Result<Listener> {
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener).map(Listener)
}
