//! The daemon's two sockets, which are made again if they are deleted.

mod file_watcher;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener as BlockingListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Signal, getpid, kill_process};
use tokio::net::UnixListener;
use tokio::sync::{Notify, mpsc};

use crate::api::frames;
use crate::api::replies::{Mode, Refused};
use crate::api::varlink::Response;
use crate::model::refusal::Refusal;
use crate::sys::{Context, paths, sockets};
use file_watcher::FileWatcher;

/// The pause after a failed `accept`, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    current: UnixListener,
    replacements: mpsc::Receiver<UnixListener>,
    watcher: FileWatcher,
    /// Set if systemd made the socket: where it is, and whether this daemon has had to replace it.
    activated: Option<(PathBuf, bool)>,
}

impl Listener {
    fn new(
        listener: BlockingListener,
        socket_file: SocketFile,
        watcher: &FileWatcher,
    ) -> io::Result<Self> {
        let (sender, replacements) = mpsc::channel(1);
        let changed = watcher.subscribe(vec![socket_file.path.clone()]);
        tokio::spawn(socket_file.keep_recreating(changed, sender));
        Ok(Self {
            current: into_runtime(listener)?,
            replacements,
            watcher: watcher.clone(),
            activated: None,
        })
    }

    /// Loses no connection if it is cancelled.
    pub async fn accept(&mut self) -> tokio::net::UnixStream {
        loop {
            tokio::select! {
                // Connections that were made before the socket was deleted come first.
                biased;
                accepted = self.current.accept() => match accepted {
                    Ok((stream, _)) => return stream,
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                },
                Some(replacement) = self.replacements.recv() => {
                    self.current = replacement;
                    self.activated.iter_mut().for_each(|(_, is_replaced)| *is_replaced = true);
                }
            }
        }
    }
}

/// Removes a socket that replaced systemd's, so that the service's next start makes systemd create
/// its own again.
impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((path, true)) = &self.activated {
            // If this fails, the next daemon replaces the socket as this one did.
            let _ = fs::remove_file(path);
        }
    }
}

/// A socket's path, and what is needed to recreate the socket there.
struct SocketFile {
    path: PathBuf,
    mode: Mode,
    /// The device and inode of the listening socket. `None` if its file was gone from the start.
    inode: Option<(u64, u64)>,
    /// Whether systemd would recreate the socket at a restart, should the daemon have no right to.
    can_restart: bool,
}

impl SocketFile {
    /// Recreates the socket whenever it is gone, for as long as `replacements` has a receiver.
    async fn keep_recreating(
        mut self,
        changed: Arc<Notify>,
        replacements: mpsc::Sender<UnixListener>,
    ) {
        let mut has_warned = false;
        loop {
            changed.notified().await;
            if self.inode.is_some() && self.inode == inode(&self.path) {
                continue;
            }
            let folder = self.recreate_folder().await;
            let Ok(slot) = replacements.reserve().await else {
                return;
            };
            match folder.and_then(|()| into_runtime(bind(&self.path, self.mode)?)) {
                Ok(listener) => {
                    tracing::warn!("{} was gone, and is made again", self.path.display());
                    (self.inode, has_warned) = (inode(&self.path), false);
                    slot.send(listener);
                }
                // Restarting for a socket that was gone from the start would never end.
                Err(_) if self.can_restart && self.inode.is_some() => {
                    let path = self.path.display();
                    tracing::warn!("{path} is gone; restarting, so that systemd makes it again");
                    // A process may always signal itself.
                    let _ = kill_process(getpid(), Signal::TERM);
                    return;
                }
                Err(_) if has_warned => {}
                Err(error) => {
                    has_warned = true;
                    tracing::error!("cannot make {} again: {error}", self.path.display());
                }
            }
        }
    }

    async fn recreate_folder(&self) -> io::Result<()> {
        let folder = self.path.parent().map(PathBuf::from).unwrap_or_default();
        let rights = if self.mode == Mode::System {
            0o755
        } else {
            0o700
        };
        tokio::task::spawn_blocking(move || paths::recreate_folder(&folder, rights)).await?
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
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
        let watcher = FileWatcher::start();
        let socket_file = |path: &Path, inode| SocketFile {
            path: path.into(),
            mode,
            inode,
            can_restart: mode == Mode::System && activated.is_some(),
        };
        let listen_at = |path: &Path| {
            if let Some(folder) = path.parent() {
                let made = fs::create_dir_all(folder);
                made.context(format_args!("cannot make {}", folder.display()))?;
            }
            Listener::new(bind(path, mode)?, socket_file(path, inode(path)), &watcher)
        };
        let (path, public) = match activated {
            Some(activated) => {
                let address = activated.local_addr()?;
                let path = (address.as_pathname())
                    .ok_or_else(|| io::Error::other("the socket must have a path"))?;
                // systemd passes its socket on, also when the file has been deleted since.
                let inode = inode(path).filter(|_| sockets::is_listening(path));
                let mut public =
                    Listener::new(activated.try_clone()?, socket_file(path, inode), &watcher)?;
                public.activated = Some((path.into(), false));
                (path.into(), public)
            }
            None => {
                let path = std::path::absolute(path)?;
                let public = listen_at(&path)?;
                (path, public)
            }
        };
        Ok(Self {
            workers: listen_at(&paths::workers_socket(&path))?,
            public,
            path,
        })
    }

    /// Watches more files along with the sockets. The result is notified whenever one of them may
    /// have been deleted or replaced.
    pub fn watch(&self, files: Vec<PathBuf>) -> Arc<Notify> {
        self.public.watcher.subscribe(files)
    }
}

/// Tells the waiting callers `why` the daemon cannot start, since they may have no right to read
/// the journal. Left waiting, they would make systemd start the daemon again without end.
pub fn refuse_callers(activated: &BlockingListener, mode: Mode, why: &io::Error) -> io::Result<()> {
    let manager = if mode == Mode::User { " --user" } else { "" };
    let mut refused = Refused::from(Refusal::CannotStart(manager));
    refused.message += &format!(": {why}");
    let response = Response::from(refused);
    activated.set_nonblocking(true)?;
    while let Ok((caller, _)) = activated.accept() {
        // The caller may have left.
        let _ = frames::write(caller, &response);
    }
    Ok(())
}

fn bind(path: &Path, mode: Mode) -> io::Result<BlockingListener> {
    let is_socket = path
        .symlink_metadata()
        .is_ok_and(|file| file.file_type().is_socket());
    // `stib setup service` leaves a link to the socket of the daemon that takes over.
    let is_forwarded = (path.read_link()).is_ok_and(|target| target.ends_with(paths::SOCKET_FILE));
    if (is_socket || is_forwarded) && !sockets::is_listening(path) {
        fs::remove_file(path)?;
    }
    let listener = sockets::bind(path).context(format_args!(
        "cannot listen on {} (--socket names another path)",
        path.display()
    ))?;
    let permissions = if mode == Mode::System { 0o666 } else { 0o600 };
    fs::set_permissions(path, Permissions::from_mode(permissions))?;
    Ok(listener)
}

fn into_runtime(listener: BlockingListener) -> io::Result<UnixListener> {
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}
