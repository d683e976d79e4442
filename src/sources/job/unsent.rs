//! A job's events that the daemon has not stored yet. A worker that has to exit saves them beside the
//! job's log, and a watcher sends them from there.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::log::open;
use crate::api::updates::Report;
use crate::model::delivery::event::EventKind;
use crate::model::limits::{RUN_BYTES, RUN_LINES};
use crate::model::text::count;
use crate::model::wait::source::{Finished, JobLog, UPDATE_EVENTS};
use crate::sys;

#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub log: JobLog,
    pub boot: String,
    /// How many of the job's events have been stored.
    pub events: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Unsent {
    /// How many of the job's events precede these.
    stored: usize,
    events: VecDeque<(EventKind, String)>,
    bytes: usize,
    /// Lines that found no room, and that no event has told of yet.
    left_out: usize,
    pub is_server: bool,
    /// The last of `events` is the job's end.
    pub is_over: bool,
}

impl Unsent {
    /// Adds an event that a job can make any number of. Past a limit it is only counted, since a
    /// daemon that is slow or away must not block the job.
    pub fn push_if_room(&mut self, kind: EventKind, text: String) {
        let is_full = self.events.len() >= RUN_LINES || self.bytes >= RUN_BYTES;
        match is_full || self.left_out > 0 {
            true => self.left_out += 1,
            false => self.push(kind, text),
        }
    }

    pub fn push(&mut self, kind: EventKind, text: String) {
        self.tell_of_left_out();
        self.bytes += text.len();
        self.events.push_back((kind, text));
    }

    pub fn end(&mut self, text: String) {
        self.push(EventKind::Notice, text);
        self.is_over = true;
    }

    fn tell_of_left_out(&mut self) {
        if let lines @ 1.. = std::mem::take(&mut self.left_out) {
            let text = format!(
                "{} left out here, as too many were undelivered. The log has all",
                count(lines, "line")
            );
            self.push(EventKind::Notice, text);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Forgets the events that the daemon has stored, which are the job's first `stored`.
    pub fn acknowledge(&mut self, stored: usize) {
        while self.stored < stored
            && let Some((_, text)) = self.events.pop_front()
        {
            self.stored += 1;
            self.bytes = self.bytes.saturating_sub(text.len());
        }
        self.stored = self.stored.max(stored);
        if self.events.is_empty() {
            self.tell_of_left_out();
        }
    }

    /// The report of the oldest events. `checkpoint` is moved past them.
    pub fn report(&self, checkpoint: &mut Checkpoint) -> Report {
        let events: Vec<_> = self.events.iter().take(UPDATE_EVENTS).cloned().collect();
        checkpoint.events = self.stored + events.len();
        let is_last = self.is_over && events.len() == self.events.len();
        let mut report = Report::waiting("running").with_checkpoint(&*checkpoint);
        (report.status.details, report.status.is_server) = (json!(checkpoint.log), self.is_server);
        Report {
            events,
            finished: is_last.then_some(Finished::Happened(Value::Null)),
            ..report
        }
    }

    /// Returns the file, which has not been synced.
    pub fn save(&self, log: &JobLog) -> io::Result<File> {
        let mut file = open(&path(log), OpenOptions::new().write(true).create_new(true))?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(file)
    }

    /// `None` if nothing was saved, or not all of it.
    pub fn load(log: &JobLog) -> Option<Self> {
        let file = open(&path(log), OpenOptions::new().read(true)).ok()?;
        serde_json::from_reader(BufReader::new(file)).ok()
    }

    pub fn delete(log: &JobLog) {
        // A file that stays is pruned with the log.
        let _ = sys::remove_if_exists(&path(log));
    }
}

fn path(log: &JobLog) -> PathBuf {
    format!("{}.unsent", log.log).into()
}

#[test]
fn lines_past_the_limit_are_counted_in_their_place() {
    let mut unsent = Unsent::default();
    (0..RUN_LINES + 7)
        .for_each(|number| unsent.push_if_room(EventKind::Output, number.to_string()));
    unsent.end("the end".into());
    unsent.acknowledge(RUN_LINES - 1);
    let texts: Vec<&str> = unsent
        .events
        .iter()
        .map(|(_, text)| &text[..text.len().min(16)])
        .collect();
    assert_eq!(texts, ["4999", "7 lines left out", "the end"]);
}
