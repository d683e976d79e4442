//! The connection of a worker that outlives the daemon, and reconnects to the next one.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::link::Link;
use crate::api::workers::{Down, Pass, Up};
use crate::model::agent::Snapshot;
use crate::model::digest::digest;
use crate::sys::paths;
use crate::sys::sockets::RECREATION_TIMEOUT;

const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(50);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(2);

pub struct ReconnectingLink<'a> {
    pub link: Link,
    pub reconnect_at: Option<Instant>,
    reconnect_delay: Duration,
    /// Since when the daemon has been away and its folder has been missing.
    folder_gone_since: Option<Instant>,
    pass: &'a Pass,
    nonce_hash: String,
    reported: Option<Snapshot>,
}

impl<'a> ReconnectingLink<'a> {
    pub fn connect(pass: &'a Pass, nonce: &str) -> io::Result<Self> {
        let (mut link, nonce_hash) = (Link::default(), digest(&[nonce]));
        link.connect(pass, nonce_hash.clone())?;
        Ok(Self {
            link,
            reconnect_at: None,
            reconnect_delay: MIN_RECONNECT_DELAY,
            folder_gone_since: None,
            pass,
            nonce_hash,
            reported: None,
        })
    }

    pub fn exchange(&mut self) -> Vec<Down> {
        let messages = self.link.exchange();
        if !messages.is_empty() {
            self.reconnect_delay = MIN_RECONNECT_DELAY;
        }
        messages
    }

    /// Reconnects if that is due. Returns false if the daemon has just been found to be away.
    pub fn reconnect_if_due(&mut self) -> bool {
        if self.link.is_connected() || self.reconnect_at.is_some_and(|at| at > Instant::now()) {
            return true;
        }
        if self.reconnect_at.take().is_some()
            && self
                .link
                .connect(self.pass, self.nonce_hash.clone())
                .is_ok()
        {
            (self.reported, self.folder_gone_since) = (None, None);
            return true;
        }
        self.folder_gone_since = match self.has_folder() {
            true => None,
            false => self.folder_gone_since.or(Some(Instant::now())),
        };
        self.reconnect_delay = MAX_RECONNECT_DELAY.min(2 * self.reconnect_delay);
        self.reconnect_at = Some(Instant::now() + self.reconnect_delay);
        false
    }

    /// Whether the daemon's folder exists. It goes when Stib is removed, or when a standalone
    /// daemon's state is deleted.
    fn has_folder(&self) -> bool {
        let socket = match self.pass.socket == Path::new(paths::SYSTEM_SOCKET) {
            true => &paths::workers_socket(&self.pass.socket),
            false => &self.pass.socket,
        };
        socket.parent().is_some_and(Path::exists)
    }

    /// Whether the daemon may come back. False once its folder has been missing for longer than a
    /// daemon takes to make it again.
    pub fn may_come_back(&self) -> bool {
        (self.folder_gone_since).is_none_or(|since| since.elapsed() < RECREATION_TIMEOUT)
    }

    /// Whether the daemon has been away for longer than a restart takes.
    pub fn is_long_gone(&self) -> bool {
        self.reconnect_delay == MAX_RECONNECT_DELAY
    }

    /// Sends the snapshot, unless this daemon has it already.
    pub fn report(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        if self.reported.as_ref() == Some(snapshot) {
            return Ok(());
        }
        self.reported = Some(snapshot.clone());
        self.link.send(&Up::Snapshot(snapshot.clone().sanitized()))
    }
}
