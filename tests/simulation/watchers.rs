//! A stand-in for a watcher, and for a job's worker. Whatever a wait's kind, its source is a numbered
//! series of lines and then an end, so that a line which is lost or repeated shows. The updates go
//! through the real queue.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use stib::api::updates::{Report, UpdateQueue};
use stib::api::workers::{Down, Up, WatchOrder};
use stib::model::delivery::event::EventKind;
use stib::model::ids::WaitId;
use stib::model::time::Moment;
use stib::model::wait::health::Trouble;
use stib::model::wait::source::{Finished, UPDATE_EVENTS};

use crate::ledger::Ledger;

/// All the lines that the source of this wait has. Some sources have enough for back-pressure.
pub fn lines_of(wait: WaitId) -> Vec<String> {
    let count = [0, 0, 2, 5, 0, 3, 400][wait.0 as usize % 7];
    (0..count)
        .map(|line| format!("line-{wait}-{line}"))
        .collect()
}

#[derive(Default)]
pub struct Watcher {
    waits: BTreeMap<WaitId, Reader>,
    /// The watcher's own clock, which only moves to let an update be sent again.
    now: i64,
    /// For a job's worker: its wait.
    job: Option<WaitId>,
    has_announced_end: bool,
}

struct Reader {
    updates: UpdateQueue,
    lines: Vec<String>,
    /// How many lines have been reported. `None` before the wait's first look.
    read: Option<usize>,
    may_have_unsent: bool,
}

impl Watcher {
    pub fn handle_order(&mut self, order: Down, ledger: &mut Ledger) {
        match order {
            Down::Job(_) if self.job.is_some() => {}
            Down::Job(order) => {
                ledger.job_started(order.watch.id);
                self.job = Some(order.watch.id);
                self.add(&order.watch, lines_of(order.watch.id));
            }
            // This order comes again with each message from a person.
            Down::Watch(order) if order.kind == "pr" && self.waits.contains_key(&order.id) => {}
            // A job that has lost its worker has only its end, unless that worker saved the rest.
            Down::Watch(order) if order.kind == "job" && !ledger.saved_jobs.contains(&order.id) => {
                ledger.cut_jobs.insert(order.id);
                self.add(&order, Vec::new());
            }
            Down::Watch(order) => self.add(&order, lines_of(order.id)),
            Down::Stored { wait, seq } => {
                if let Some(reader) = self.waits.get_mut(&wait) {
                    reader.updates.acknowledge(seq, Moment(self.now));
                    reader.may_have_unsent = true;
                }
            }
            Down::Unwatch(wait) => drop(self.waits.remove(&wait)),
            other => panic!("a watcher was sent {other:?}"),
        }
    }

    fn add(&mut self, order: &WatchOrder, lines: Vec<String>) {
        let reader = Reader {
            updates: UpdateQueue::new(order),
            read: order.checkpoint.as_u64().map(|read| read as usize),
            lines,
            may_have_unsent: false,
        };
        let earlier = self.waits.insert(order.id, reader);
        assert!(earlier.is_none(), "wait {} was ordered twice", order.id);
    }

    pub fn reconnect(&mut self) {
        self.has_announced_end = false;
        self.time_out();
    }

    pub fn has_work(&self) -> bool {
        (self.waits.values()).any(|reader| !reader.updates.is_finished() || reader.may_have_unsent)
    }

    /// Lets so much time pass that each unacknowledged update is due again.
    pub fn time_out(&mut self) {
        self.now += 3_600_000;
        self.waits
            .values_mut()
            .for_each(|reader| reader.may_have_unsent = true);
    }

    /// Reads on in some of the sources, and returns the updates that are due.
    pub fn work(&mut self, random: &mut Rng, is_fault_free: bool, ledger: &mut Ledger) -> Vec<Up> {
        let mut due = Vec::new();
        for (wait, reader) in &mut self.waits {
            if is_fault_free || random.bool() {
                let report = reader.read_on(random, is_fault_free, self.job.is_some());
                reader.updates.push(report);
            }
            reader.may_have_unsent = false;
            if self.job.is_some() && reader.updates.is_finished() && !self.has_announced_end {
                self.has_announced_end = true;
                ledger.saved_jobs.insert(*wait);
                due.push(Up::JobOver);
            }
            if let Some(update) = reader.updates.take_due(Moment(self.now)) {
                due.push(Up::Update(update.clone()));
            }
        }
        due
    }
}

impl Reader {
    /// A job's first look only says that it has started.
    fn read_on(&mut self, random: &mut Rng, is_fault_free: bool, is_job: bool) -> Report {
        let (mut report, lines) = (Report::default(), &self.lines);
        let (is_first_look, read) = (self.read.is_none(), self.read.get_or_insert(0));
        if is_job && is_first_look {
            report.status.summary = "running".into();
        } else if !is_fault_free && !is_job && random.u8(..8) == 0 {
            let since = jiff::Timestamp::from_second(1_800_000_000).unwrap();
            report.status.trouble = Some(Trouble::new(since, "down", random.bool()));
        } else if *read >= lines.len() && (is_fault_free || random.u8(..3) == 0) {
            report.events.push((EventKind::Notice, "over".into()));
            report.finished = Some(Finished::Happened(Value::Null));
        } else if !is_first_look {
            let new = lines
                .iter()
                .skip(*read)
                .take(random.usize(1..=UPDATE_EVENTS));
            report
                .events
                .extend(new.map(|line| (EventKind::Output, line.clone())));
            *read += report.events.len();
        }
        Report {
            checkpoint: json!(read),
            ..report
        }
    }
}
