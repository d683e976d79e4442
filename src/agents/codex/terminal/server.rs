//! A client for Codex's app-server, to reach a thread that is open in a terminal. Codex's terminals
//! share one app-server, which takes JSON-RPC over a WebSocket. Any other app-server can still read
//! a thread and add to its queue.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::{Message, WebSocket};

use crate::agents::codex::launch::{home, initialize_params};
use crate::agents::protocol::json::list;
use crate::agents::protocol::rpc::Incoming;
use crate::sys::paths::Lookup;
use crate::sys::{Context, sockets};

const SHARED_SOCKET: &str = "app-server-control/app-server-control.sock";
/// Leaves room for two short names in the 107 bytes of a socket's path.
const SOCKET_FOLDER_BYTES: usize = 80;
const SERVER_TIMEOUT: Duration = Duration::from_secs(20);
const CONNECT_RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Whether a process has the thread loaded. Codex allows only one at a time.
pub fn has_writer(thread: &str, lookup: Lookup) -> bool {
    let lock = home(lookup).join(format!("thread-writer-locks/{thread}.lock"));
    File::open(lock)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub struct Server {
    socket: WebSocket<UnixStream>,
    /// The threads whose status or requests have changed since the last call of
    /// [`Self::has_changed`].
    changed: Vec<Value>,
    /// The unanswered requests that the server has sent to the clients that joined a thread.
    pub requests: Vec<Value>,
    own: Option<OwnProcess>,
}

struct OwnProcess(Child, TempDir);

impl Drop for OwnProcess {
    fn drop(&mut self) {
        // The server may have ended by itself.
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

impl Server {
    /// Connects to the app-server that Codex's terminals share.
    pub fn shared(lookup: Lookup) -> io::Result<Self> {
        Self::handshake(sockets::connect(&home(lookup).join(SHARED_SOCKET))?)
    }

    /// Starts a private app-server that lasts as long as this value. `codex` runs Codex's program.
    pub fn own(mut codex: Command) -> io::Result<Self> {
        let folder = match std::env::temp_dir().as_os_str().len() > SOCKET_FOLDER_BYTES {
            true => tempfile::tempdir_in("/tmp")?,
            false => tempfile::tempdir()?,
        };
        let address = format!("unix://{}/socket", folder.path().display());
        codex.args(["app-server", "--listen", &address]);
        codex.stdin(Stdio::null()).stdout(Stdio::null());
        let child = codex.stderr(Stdio::null()).process_group(0).spawn();
        let mut own = OwnProcess(child.context("codex")?, folder);
        let deadline = Instant::now() + SERVER_TIMEOUT;
        loop {
            match UnixStream::connect(own.1.path().join("socket")) {
                Ok(stream) => {
                    let mut server = Self::handshake(stream)?;
                    server.own = Some(own);
                    return Ok(server);
                }
                Err(error) if own.0.try_wait()?.is_some() || Instant::now() > deadline => {
                    return Err(error).context("Codex's app-server did not start");
                }
                Err(_) => std::thread::sleep(CONNECT_RETRY_INTERVAL),
            }
        }
    }

    fn handshake(stream: UnixStream) -> io::Result<Self> {
        stream.set_read_timeout(Some(SERVER_TIMEOUT))?;
        stream.set_write_timeout(Some(SERVER_TIMEOUT))?;
        let (socket, _) = tungstenite::client("ws://localhost/", stream)
            .map_err(|error| io::Error::other(error.to_string()))?;
        let mut server = Self {
            socket,
            changed: Vec::new(),
            requests: Vec::new(),
            own: None,
        };
        server.call("initialize", initialize_params())?;
        server.send(&json!({"method": "initialized"}))?;
        Ok(server)
    }

    pub fn is_own(&self) -> bool {
        self.own.is_some()
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.socket.get_ref().as_fd()
    }

    /// Calls a method. A refusal has the kind `InvalidInput`, and leaves the connection usable.
    pub fn call(&mut self, method: &str, params: Value) -> io::Result<Value> {
        self.send(&json!({"id": method, "method": method, "params": params}))?;
        loop {
            let mut message = self.receive()?;
            if message["id"] != method {
                continue;
            }
            return match message["error"]["message"].as_str() {
                None => Ok(message["result"].take()),
                Some(why) => Err(io::Error::new(
                    io::ErrorKind::InvalidInput,
                    format!("Codex refused {method}: {why}"),
                )),
            };
        }
    }

    /// Reads a thread without subscribing, which would keep it loaded after its terminal has gone.
    pub fn thread(&mut self, thread: &str) -> io::Result<Value> {
        Ok(self.call("thread/read", json!({"threadId": thread}))?["thread"].take())
    }

    /// Reads all pending messages without blocking, and says whether any concerned `thread`.
    pub fn has_changed(&mut self, thread: &str) -> io::Result<bool> {
        self.socket.get_ref().set_nonblocking(true)?;
        let error = loop {
            if let Err(error) = self.receive() {
                break error;
            }
        };
        self.socket.get_ref().set_nonblocking(false)?;
        match error.kind() {
            io::ErrorKind::WouldBlock => Ok(self.changed.drain(..).any(|id| id == thread)),
            _ => Err(error),
        }
    }

    pub fn respond(&mut self, request: &Value, result: Value) -> io::Result<()> {
        self.send(&json!({"id": request["id"], "result": result}))
    }

    /// Subscribes to the thread, and returns its settings. The server then sends its open requests.
    pub fn join(&mut self, thread: &str) -> io::Result<Value> {
        self.call(
            "thread/resume",
            json!({"threadId": thread, "excludeTurns": true}),
        )
    }

    /// Joins the thread, and returns its latest turn's items. No other call lists an unfinished one.
    pub fn items_under_way(&mut self, thread: &str) -> io::Result<Vec<Value>> {
        let page = json!({"limit": 1, "itemsView": "full"});
        let params = json!({"threadId": thread, "excludeTurns": true, "initialTurnsPage": page});
        let joined = self.call("thread/resume", params)?;
        let items = list(&joined["initialTurnsPage"]["data"][0]["items"]);
        Ok(items.cloned().collect())
    }

    fn send(&mut self, message: &Value) -> io::Result<()> {
        let message = Message::text(message.to_string());
        self.socket.send(message).map_err(as_io)
    }

    fn receive(&mut self) -> io::Result<Value> {
        let data = self.socket.read().map_err(as_io)?.into_data();
        let message: Value = serde_json::from_slice(&data).unwrap_or_default();
        let params = &message["params"];
        match Incoming::of(&message) {
            Incoming::Notice("thread/status/changed", _) => {}
            Incoming::Notice("serverRequest/resolved", _) => {
                self.requests
                    .retain(|asked| asked["id"] != params["requestId"]);
            }
            Incoming::Request(_) => self.requests.push(message.clone()),
            _ => return Ok(message),
        }
        self.changed.push(params["threadId"].clone());
        Ok(message)
    }
}

/// Whether the server that described this thread is the one that runs it.
pub fn is_loaded(thread: &Value) -> bool {
    thread["status"]["type"]
        .as_str()
        .is_some_and(|status| status != "notLoaded")
}

pub fn directory(thread: &Value) -> Option<&Path> {
    thread["cwd"].as_str().map(Path::new)
}

fn as_io(error: tungstenite::Error) -> io::Error {
    match error {
        tungstenite::Error::Io(error) => error,
        other => io::Error::other(other),
    }
}
