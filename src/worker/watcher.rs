//! The watcher: runs one source for one person's waits. It ends as soon as the daemon goes away, and
//! the next one goes on from the stored checkpoints.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGTERM;

use super::environment;
use super::link::Link;
use super::pipes::NonblockingReader;
use crate::api::updates::{Report, UpdateQueue};
use crate::api::workers::{Down, Pass, Up, WatchOrder};
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::sources;
use crate::sources::source::Watcher;
use crate::sys::clock::Clock;

/// A daemon of an earlier release sends orders that this program cannot read. By ending, the watcher
/// has that daemon report the wait as failing.
const FIRST_ORDER_TIMEOUT: Duration = Duration::from_secs(60);

struct Worker<'a> {
    pass: &'a Pass,
    link: Link,
    terminations: NonblockingReader,
    clock: Clock,
    waits: BTreeMap<WaitId, (WatchOrder, UpdateQueue)>,
    is_leaving: bool,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut worker = Worker {
        pass,
        link: Link::default(),
        terminations: NonblockingReader::for_signals(&[SIGTERM])?,
        clock: Clock::start(),
        waits: BTreeMap::new(),
        is_leaving: false,
    };
    worker.link.connect(pass, String::new())?;
    let deadline = Instant::now() + FIRST_ORDER_TIMEOUT;
    while worker.waits.is_empty() && !worker.is_leaving && Instant::now() < deadline {
        worker.sleep(&[], Some(deadline));
    }
    if let Some(kind) = worker.waits().first().map(|order| order.kind.clone()) {
        sources::watch(&kind, &mut worker)?;
    }
    worker.link.leave()
}

impl Worker<'_> {
    /// Sends the updates that are due, for the first time or again.
    fn send_updates(&mut self) {
        let now = self.clock.now().steady;
        for (_, updates) in self.waits.values_mut() {
            if let Some(update) = updates.take_due(now) {
                self.is_leaving |= self.link.send(&Up::Update(update.clone())).is_err();
            }
        }
    }

    fn handle(&mut self, message: Down) {
        match message {
            Down::Watch(order) => {
                let updates = UpdateQueue::new(&order);
                self.waits.entry(order.id).or_insert((order, updates));
            }
            Down::Stored { wait, seq } => {
                if let Some((_, updates)) = self.waits.get_mut(&wait) {
                    updates.acknowledge(seq, self.clock.now().steady);
                }
            }
            Down::Unwatch(wait) => drop(self.waits.remove(&wait)),
            _ => self.is_leaving = true,
        }
    }
}

impl Watcher for Worker<'_> {
    fn waits(&self) -> Vec<&WatchOrder> {
        let unfinished = self
            .waits
            .values()
            .filter(|(_, updates)| !updates.is_finished());
        unfinished.map(|(order, _)| order).collect()
    }

    fn report(&mut self, wait: WaitId, report: Report) {
        if let Some((order, updates)) = self.waits.get_mut(&wait) {
            order.checkpoint = report.checkpoint.clone();
            updates.push(report);
        }
    }

    fn sleep(&mut self, descriptors: &[BorrowedFd], until: Option<Instant>) {
        self.send_updates();
        if self.is_leaving {
            return;
        }
        let resend = self
            .waits
            .values()
            .filter_map(|(_, updates)| updates.resend_at())
            .min();
        let resend = resend.map(|at| Instant::now() + (at - self.clock.now().steady));
        let mut poll_set = self.link.poll_set();
        for descriptor in descriptors {
            poll_set.read(Some(*descriptor));
        }
        let slept = poll_set
            .read(self.terminations.fd())
            .sleep(until.into_iter().chain(resend).min());
        for message in self.link.exchange() {
            self.handle(message);
        }
        self.is_leaving |=
            slept.is_err() || !self.link.is_connected() || self.terminations.read(|_| {});
    }

    fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    fn variables(&self, wait: &WatchOrder) -> io::Result<Environment> {
        environment::variables(&wait.environment, self.pass)
    }
}
