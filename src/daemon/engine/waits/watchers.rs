//! Which watcher looks after which wait, and when a lost watcher is started again.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::workers::{Down, Role};
use crate::daemon::engine::inputs::Outputs;
use crate::daemon::engine::workers::{Worker, WorkerKind};
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{CardId, Ids, Uid, WaitId, WorkerId};
use crate::model::limits::DeliveryLimits;
use crate::model::time::{Moment, Now};
use crate::model::wait::health::Trouble;
use crate::store::tables::waits::WatchedWait;

/// The pause after a lost watcher grows by this with each loss in a row, up to the longest.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A watcher that lasted this long was not lost for the same reason as the one before.
const LASTING: Duration = Duration::from_secs(60);

/// A person, a kind, and a group within that kind.
type Key = (Uid, String, String);

#[derive(Debug)]
struct Watcher {
    waits: BTreeMap<WaitId, CardId>,
    /// `None` between a loss and the next start.
    worker: Option<WorkerId>,
    is_connected: bool,
    starts_at: Moment,
    losses: Option<Losses>,
}

/// A watcher's workers that were lost in a row.
#[derive(Debug)]
struct Losses {
    count: u32,
    since: Timestamp,
    /// They have gone on for as long as it takes for the person to be told.
    is_long: bool,
}

#[derive(Debug, Default)]
pub struct Watchers {
    by_key: BTreeMap<Key, Watcher>,
    keys: BTreeMap<WaitId, Key>,
}

impl Watcher {
    fn connected_worker(&self) -> Option<WorkerId> {
        self.worker.filter(|_| self.is_connected)
    }
}

impl Watchers {
    pub fn deadline(&self) -> Option<Moment> {
        let stopped = self
            .by_key
            .values()
            .filter(|watcher| watcher.worker.is_none());
        stopped.map(|watcher| watcher.starts_at).min()
    }

    /// Returns whether the wait is new here.
    pub fn add(&mut self, wait: WatchedWait, now: Moment) -> bool {
        let key = (wait.owner, wait.kind, wait.group);
        let watcher = self.by_key.entry(key.clone()).or_insert(Watcher {
            waits: BTreeMap::new(),
            worker: None,
            is_connected: false,
            starts_at: now,
            losses: None,
        });
        watcher.waits.insert(wait.id, wait.card);
        self.keys.insert(wait.id, key).is_none()
    }

    /// Returns the wait's worker if that has no other wait, and so is to be dismissed.
    pub fn remove(&mut self, id: WaitId, outputs: &mut Outputs) -> Option<WorkerId> {
        let key = self.keys.remove(&id)?;
        let watcher = self.by_key.get_mut(&key)?;
        watcher.waits.remove(&id);
        if watcher.waits.is_empty() {
            return self.by_key.remove(&key)?.worker;
        }
        outputs.send(watcher.connected_worker()?, Down::Unwatch(id));
        None
    }

    fn of_wait(&self, id: WaitId) -> Option<&Watcher> {
        self.by_key.get(self.keys.get(&id)?)
    }

    /// The connected worker that looks after this wait, and the wait's card.
    pub fn serving(&self, id: WaitId) -> Option<(WorkerId, CardId)> {
        let watcher = self.of_wait(id)?;
        Some((watcher.connected_worker()?, *watcher.waits.get(&id)?))
    }

    /// The oldest other wait that shares this one's watcher.
    pub fn oldest_beside(&self, id: WaitId) -> Option<WaitId> {
        self.of_wait(id)?
            .waits
            .keys()
            .copied()
            .find(|other| *other != id)
    }

    /// The workers to launch now.
    pub fn start_due(&mut self, ids: &mut Ids, now: Moment) -> Vec<Worker> {
        let mut workers = Vec::new();
        for ((owner, _, group), watcher) in &mut self.by_key {
            if let Some(card) = watcher.waits.values().next()
                && watcher.worker.is_none()
                && watcher.starts_at <= now
            {
                let id = *watcher.worker.insert(ids.worker());
                workers.push(Worker::new(
                    WorkerKind::Watcher(role_for(group)),
                    id,
                    (*owner, *card),
                ));
            }
        }
        workers
    }

    fn of_worker(&mut self, worker: WorkerId) -> Option<(&Key, &mut Watcher)> {
        self.by_key
            .iter_mut()
            .find(|(_, watcher)| watcher.worker == Some(worker))
    }

    /// Returns the waits that the worker is to be told of, oldest first. It is not wanted if there are none.
    pub fn connected(&mut self, worker: WorkerId) -> Vec<WaitId> {
        let Some((_, watcher)) = self.of_worker(worker) else {
            return Vec::new();
        };
        watcher.is_connected = true;
        watcher.waits.keys().copied().collect()
    }

    /// Plans the next start. Returns why the worker's waits cannot look, and those waits, unless
    /// the loss is an ordinary one.
    pub fn lost(
        &mut self,
        worker: WorkerId,
        worker_exit: &WorkerExit,
        now: Now,
        delivery: &DeliveryLimits,
    ) -> Option<(Trouble, BTreeMap<WaitId, CardId>)> {
        let ((.., group), watcher) = self.of_worker(worker)?;
        let has_started = !matches!(worker_exit, WorkerExit::NeverStarted(_));
        if has_started && now.steady - watcher.starts_at >= LASTING {
            watcher.losses = None;
        }
        let losses = watcher.losses.get_or_insert(Losses {
            count: 0,
            since: now.wall,
            is_long: false,
        });
        losses.count += 1;
        watcher.starts_at = now.steady + (PAUSE_AFTER_LOSS * losses.count).min(LONGEST_PAUSE);
        (watcher.worker, watcher.is_connected) = (None, false);
        let role = role_for(group);
        let why = match worker_exit {
            WorkerExit::NeverStarted(why) => format!("its {role} cannot start: {why}"),
            // One is lost at each shutdown.
            _ if losses.count == 1 => return None,
            _ => format!("its {role} keeps ending"),
        };
        // Each of these workers may report a good look before it ends, which would make every loss
        // a new outage. The person is told only once.
        let since = if has_started && losses.is_long {
            now.wall
        } else {
            losses.since
        };
        losses.is_long = now.steady - now.steady_at(losses.since) >= delivery.outage_notice;
        Some((Trouble::new(since, &why, false), watcher.waits.clone()))
    }
}

/// A kind whose waits all share one watcher has no name for its group.
fn role_for(group: &str) -> Role {
    if group.is_empty() {
        Role::Watcher
    } else {
        Role::Poller
    }
}
