//! The framing on every socket: JSON texts of bounded size, each ended by a NUL.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(message)?;
    bytes.push(0);
    Ok(bytes)
}

pub fn write(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    output.write_all(&encode(message)?)
}

pub fn read<T: DeserializeOwned>(input: &mut impl BufRead, limit: usize) -> io::Result<T> {
    let mut frame = Vec::new();
    input.take(limit as u64).read_until(0, &mut frame)?;
    decode(frame, limit)
}

/// An asynchronous frame reader that is cancel-safe: a cancelled read loses no bytes.
pub struct Reader<R> {
    input: R,
    partial: Vec<u8>,
    limit: usize,
}

impl<R: AsyncBufRead + Unpin> Reader<R> {
    pub fn new(input: R, limit: usize) -> Self {
        let partial = Vec::new();
        Self {
            input,
            partial,
            limit,
        }
    }

    pub async fn read<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let room = (self.limit - self.partial.len()) as u64;
        (&mut self.input)
            .take(room)
            .read_until(0, &mut self.partial)
            .await?;
        decode(std::mem::take(&mut self.partial), self.limit)
    }

    /// Waits for the start of a frame. False if the other side has closed instead.
    pub async fn has_more(&mut self) -> bool {
        matches!(self.input.fill_buf().await, Ok([_, ..]))
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub fn get_ref(&self) -> &R {
        &self.input
    }

    pub fn get_mut(&mut self) -> &mut R {
        &mut self.input
    }
}

fn decode<T: DeserializeOwned>(frame: Vec<u8>, limit: usize) -> io::Result<T> {
    match frame.split_last() {
        Some((0, json)) => serde_json::from_slice(json)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)),
        _ if frame.len() >= limit => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
