//! The watcher: runs one source for one person's waits. It ends as soon as the daemon goes away, and
//! the next one goes on from the stored checkpoints.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use signal_hook::consts::SIGTERM;

use super::environment;
use super::link::Link;
use super::pipes::NonblockingReader;
use crate::api::updates::{Report, UpdateQueue};
use crate::api::workers::{Down, Pass, Up, WatchOrder};
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::model::time::Moment;
use crate::sources;
use crate::sources::source::Watcher;
use crate::sys::clock::Clock;
use crate::sys::descriptors;

/// A daemon of an earlier release sends orders that this program cannot read. By ending, the watcher
/// has that daemon report the wait as failing.
const FIRST_ORDER_TIMEOUT: Duration = Duration::from_secs(60);

/// A wait is behind once it has this many updates that the daemon has not stored.
const MAX_UNSTORED: usize = 3;

struct Worker<'a> {
    pass: &'a Pass,
    link: Link,
    terminations: NonblockingReader,
    clock: Clock,
    /// Boxed, since a map's nodes are about half empty.
    waits: BTreeMap<WaitId, Box<(WatchOrder, UpdateQueue)>>,
    /// When each wait's first update is to be sent, or sent again. An entry may be out of date.
    due: BTreeSet<(Moment, WaitId)>,
    changed: BTreeSet<WaitId>,
    environments: BTreeSet<Arc<Environment>>,
    is_leaving: bool,
}

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut worker = Worker {
        pass,
        link: Link::default(),
        terminations: NonblockingReader::for_signals(&[SIGTERM])?,
        clock: Clock::start(),
        waits: BTreeMap::new(),
        due: BTreeSet::new(),
        changed: BTreeSet::new(),
        environments: BTreeSet::new(),
        is_leaving: false,
    };
    // A source may hold descriptors for each of thousands of waits.
    descriptors::raise_limit();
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
    /// Changes a wait's queue, and keeps its entry in `due` in step.
    fn with_queue<T>(
        &mut self,
        id: WaitId,
        change: impl FnOnce(&mut UpdateQueue, Moment) -> T,
    ) -> Option<T> {
        let (updates, now) = (&mut self.waits.get_mut(&id)?.1, self.clock.now().steady);
        if let Some(before) = updates.resend_at() {
            self.due.remove(&(before, id));
        }
        let was_behind = updates.unstored() >= MAX_UNSTORED;
        let result = change(updates, now);
        self.due.extend(updates.due(now).map(|at| (at, id)));
        if updates.is_finished() || (was_behind && updates.unstored() < MAX_UNSTORED) {
            self.changed.insert(id);
        }
        Some(result)
    }

    /// Sends the updates that are due, for the first time or again, while the daemon takes them.
    fn send_updates(&mut self) {
        let now = self.clock.now().steady;
        while !self.link.is_behind()
            && let Some((_, id)) = self
                .due
                .extract_if(..=(now, WaitId(i64::MAX)), |_| true)
                .next()
        {
            if let Some(Some(update)) =
                self.with_queue(id, |updates, now| updates.take_due(now).cloned())
            {
                self.is_leaving |= self.link.send(&Up::Update(update)).is_err();
            }
        }
    }

    /// The one copy of `environment`.
    fn shared(&mut self, environment: Arc<Environment>) -> Arc<Environment> {
        if let Some(known) = self.environments.get(&environment) {
            return Arc::clone(known);
        }
        self.environments
            .retain(|known| Arc::strong_count(known) > 1);
        self.environments.insert(Arc::clone(&environment));
        environment
    }

    fn handle(&mut self, message: Down) {
        match message {
            Down::MoreOrders => self.is_leaving |= self.link.send(&Up::NextOrders).is_err(),
            Down::Watch(mut order) => {
                order.environment = self.shared(order.environment);
                let (id, updates) = (order.id, UpdateQueue::new(&order));
                let messages = order.messages_from_people;
                let wait = self.waits.entry(id).or_insert(Box::new((order, updates)));
                wait.0.messages_from_people = messages;
                self.changed.insert(id);
            }
            Down::Stored { wait, seq } => {
                self.with_queue(wait, |updates, now| updates.acknowledge(seq, now));
            }
            Down::Unwatch(wait) => {
                self.waits.remove(&wait);
                self.changed.insert(wait);
            }
            _ => self.is_leaving = true,
        }
    }
}

impl Watcher for Worker<'_> {
    fn waits(&self) -> Vec<&WatchOrder> {
        self.waits.keys().filter_map(|id| self.wait(*id)).collect()
    }

    fn wait(&self, id: WaitId) -> Option<&WatchOrder> {
        let (order, updates) = &**self.waits.get(&id)?;
        (!updates.is_finished()).then_some(order)
    }

    fn take_changed(&mut self) -> BTreeSet<WaitId> {
        std::mem::take(&mut self.changed)
    }

    fn is_behind(&self, id: WaitId) -> bool {
        (self.waits.get(&id)).is_some_and(|wait| wait.1.unstored() >= MAX_UNSTORED)
    }

    fn report(&mut self, id: WaitId, report: Report) {
        if let Some(wait) = self.waits.get_mut(&id)
            && !report.checkpoint.is_null()
        {
            wait.0.checkpoint = report.checkpoint.clone();
        }
        self.with_queue(id, |updates, _| updates.push(report));
    }

    fn sleep(&mut self, descriptors: &[BorrowedFd], until: Option<Instant>) {
        self.send_updates();
        if self.is_leaving {
            return;
        }
        let due = self.due.first().filter(|_| !self.link.is_behind());
        let due = due.map(|(at, _)| Instant::now() + (*at - self.clock.now().steady));
        let mut poll_set = self.link.poll_set();
        for descriptor in descriptors {
            poll_set.read(Some(*descriptor));
        }
        let slept = poll_set
            .read(self.terminations.fd())
            .sleep(until.into_iter().chain(due).min());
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
