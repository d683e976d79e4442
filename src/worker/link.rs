//! A worker's connection to the daemon.

use std::io;
use std::time::{Duration, Instant};

use super::output::Splitter;
use super::pipes::{Inlet, Interests, Outlet};
use crate::api::frames;
use crate::api::workers::{Down, FRAME_BYTES, Hello, Pass, Up};
use crate::sys::{descendants, paths, sockets};

/// How much is kept for a daemon that is away.
const BACKLOG_BYTES: usize = 4 * 1024 * 1024;
const FAREWELL_TIME: Duration = Duration::from_secs(2);

pub struct Link {
    inlet: Inlet,
    frames: Splitter,
    outlet: Outlet,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            inlet: Inlet::default(),
            frames: Splitter::new(0, FRAME_BYTES),
            outlet: Outlet::default(),
        }
    }
}

impl Link {
    pub fn connect(&mut self, pass: &Pass, nonce_hash: String) -> io::Result<()> {
        let stream = sockets::connect(&paths::workers_socket(&pass.socket))?;
        let (worker, ticket) = (pass.worker, pass.ticket.clone());
        frames::write(
            &stream,
            &Hello {
                worker,
                ticket,
                nonce_hash,
            },
        )?;
        self.outlet.attach(Some(stream.try_clone()?))?;
        self.frames = Splitter::new(0, FRAME_BYTES);
        self.inlet = Inlet::new(Some(stream))?;
        Ok(())
    }

    pub fn is_connected(&self) -> bool {
        self.inlet.fd().is_some()
    }

    /// Whether the daemon is there but has not yet read what it was sent.
    pub fn is_behind(&self) -> bool {
        self.outlet.fd().is_some()
    }

    pub fn interests(&self) -> Interests<'_> {
        let mut interests = Interests::default();
        interests.read(self.inlet.fd()).write(self.outlet.fd());
        interests
    }

    pub fn send(&mut self, message: &Up) -> io::Result<()> {
        self.outlet.push(frames::encode(message)?);
        self.outlet.flush();
        if !self.is_connected() {
            self.outlet.shed(BACKLOG_BYTES);
        }
        Ok(())
    }

    /// Writes what is queued, and returns what has come. What a newer daemon says that this worker
    /// does not know is passed over.
    pub fn exchange(&mut self) -> Vec<Down> {
        self.outlet.flush();
        let mut messages = Vec::new();
        self.inlet.read(|bytes| {
            self.frames.feed(bytes, |frame, _| {
                messages.extend(serde_json::from_slice::<Down>(frame).ok())
            })
        });
        if !self.is_connected() {
            self.outlet.close();
        }
        messages
    }

    /// Ends all that this worker has started, and says so, which spares the daemon a search.
    pub fn leave(mut self) -> io::Result<()> {
        if descendants::clear() {
            self.send(&Up::Cleared)?;
        }
        let deadline = Instant::now() + FAREWELL_TIME;
        while self.is_behind() && Instant::now() < deadline {
            self.interests().sleep(Some(deadline))?;
            self.exchange();
        }
        Ok(())
    }
}
