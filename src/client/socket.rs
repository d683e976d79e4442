//! Calling the daemon over its socket. The calls block, so that a plain verb starts no async
//! runtime.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::api::calls::Call;
use crate::api::frames;
use crate::api::replies::Refused;
use crate::api::varlink::{Claim, METHOD_NOT_FOUND, Request, Response};
use crate::sys::sockets;

/// The largest reply that is read: far more than the daemon ever sends.
const REPLY_BYTES: usize = 64 * 1024 * 1024;

#[derive(Debug)]
pub enum CallError {
    Refused(Refused),
    /// The daemon is too old for this method.
    Unsupported,
    Connection(io::Error),
}

impl<E: Into<io::Error>> From<E> for CallError {
    fn from(error: E) -> Self {
        Self::Connection(error.into())
    }
}

pub struct Client {
    stream: BufReader<UnixStream>,
    claim: Claim,
}

impl Client {
    pub fn connect(socket: &Path, claim: Claim) -> io::Result<Self> {
        let stream = BufReader::new(sockets::connect(socket)?);
        Ok(Self { stream, claim })
    }

    /// A second handle to the socket, which another thread can shut down to end a blocked call.
    pub fn try_clone_stream(&self) -> io::Result<UnixStream> {
        self.stream.get_ref().try_clone()
    }

    pub fn call<R: DeserializeOwned>(
        &mut self,
        call: &Call,
        timeout: Option<Duration>,
    ) -> Result<R, CallError> {
        self.stream.get_ref().set_read_timeout(timeout)?;
        let sent = frames::write(self.stream.get_ref(), &Request::new(call, &self.claim)?);
        // Read even if the write failed: a daemon that refuses a request unread still says why.
        let received = frames::read(&mut self.stream, REPLY_BYTES);
        let response: Response = received.map_err(|error| sent.err().unwrap_or(error))?;
        match response.error.as_deref() {
            None => Ok(serde_json::from_value(response.parameters)?),
            Some(METHOD_NOT_FOUND) => Err(CallError::Unsupported),
            Some(_) => Err(CallError::Refused(serde_json::from_value(
                response.parameters,
            )?)),
        }
    }
}
