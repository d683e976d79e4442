//! A `gh` that prints what it is told to, on virtual time.

use std::io::Write;
use std::time::Duration;

use jiff::Timestamp;
use stib::model::time::{DAY, HOUR, Moment, Now};
use stib::sources::github::actions::logs::location::LogLocation;
use stib::sources::github::backend::{Backend, Head, Request};
use stib::sources::github::fault::{Fault, Stopped};
use stib::sources::github::gh_output::ResponseSplitter;
use tempfile::TempDir;

use super::assert_no_control_characters;

const MAX_SLEEPS: usize = 12;

/// Gives what `gh` prints for a request, or `None` to stop the watch.
pub type Outputs<'a> = &'a mut dyn FnMut(&Request) -> Option<Vec<u8>>;

pub struct ScriptedGh<'a> {
    outputs: Outputs<'a>,
    now: Moment,
    sleeps: usize,
}

impl<'a> ScriptedGh<'a> {
    pub fn new(outputs: Outputs<'a>) -> Self {
        Self {
            outputs,
            now: Moment(0),
            sleeps: 0,
        }
    }
}

/// The parts of `input` between form feeds, one for each request.
pub fn in_turn(input: &[u8]) -> impl FnMut(&Request) -> Option<Vec<u8>> {
    let mut outputs = input.split(|byte| *byte == b'\x0c');
    move |_| outputs.next().map(Vec::from)
}

pub fn logs_in(folder: &TempDir) -> LogLocation {
    LogLocation::Persistent {
        state: folder.path().into(),
        keep: Duration::ZERO,
    }
}

impl Backend for ScriptedGh<'_> {
    fn now(&self) -> Now {
        Now {
            steady: self.now,
            wall: Timestamp::UNIX_EPOCH + (self.now - Moment(0)),
        }
    }

    fn awake_for(&mut self) -> Duration {
        DAY
    }

    fn sleep(&mut self, until: Moment) -> Result<(), Stopped> {
        assert!(until - self.now <= HOUR + Duration::from_secs(1));
        (self.now, self.sleeps) = (self.now.max(until), self.sleeps + 1);
        (self.sleeps < MAX_SLEEPS).then_some(()).ok_or(Stopped)
    }

    fn get(&mut self, request: &Request, body: &mut dyn Write) -> Result<Head, Fault> {
        for text in request
            .headers()
            .iter()
            .map(String::as_str)
            .chain([request.path])
        {
            assert_no_control_characters(text);
        }
        let output = (self.outputs)(request).ok_or(Fault::Stopped)?;
        let mut splitter = ResponseSplitter::new(body);
        splitter.write_all(&output)?;
        splitter.head().ok_or(Fault::Transport("no head".into()))
    }

    fn knows_host(&mut self, _: &str) -> Result<bool, Fault> {
        Ok(true)
    }

    fn account(&mut self, _: &str) -> Result<Option<String>, Fault> {
        Ok(None)
    }
}
