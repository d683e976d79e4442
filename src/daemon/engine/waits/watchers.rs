//! Which watcher serves which wait, and when a lost watcher is restarted.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::workers::{Down, Role};
use crate::daemon::engine::inputs::Outputs;
use crate::daemon::engine::workers::{Worker, WorkerKind};
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{CardId, Ids, Uid, WaitId, WorkerId};
use crate::model::limits::DeliveryLimits;
use crate::model::time::{Moment, Now};
use crate::model::wait::family::Family;
use crate::model::wait::health::Trouble;
use crate::store::tables::waits::WatchedWait;

/// The restart delay grows by this with each consecutive loss, up to `LONGEST_PAUSE`.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Losing a watcher that ran for this long starts a new count of losses.
const STABLE_UPTIME: Duration = Duration::from_secs(60);

/// A person, a kind, and a group within that kind.
type Key = (Uid, String, String);

#[derive(Debug)]
struct Watcher {
    role: Role,
    waits: BTreeMap<WaitId, CardId>,
    /// `None` between a loss and the next start.
    worker: Option<WorkerId>,
    is_connected: bool,
    /// The last of the waits that the worker has been sent in pages. `None` once it has had them all.
    sent_through: Option<WaitId>,
    starts_at: Moment,
    losses: Option<Losses>,
}

/// The consecutive losses of one watcher's worker.
#[derive(Debug)]
struct Losses {
    count: u32,
    since: Timestamp,
    /// The losses have lasted for `outage_notice`, so the owner has been notified.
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

    /// Adds a wait, and returns whether it is new.
    pub fn add(&mut self, wait: WatchedWait, now: Moment) -> bool {
        let (role, group) = match wait.family {
            Family::Actions | Family::PullRequest => (Role::Poller, wait.group),
            Family::Job => (Role::Watcher, String::new()),
            Family::Monitor | Family::CardWatch | Family::When => (Role::Watcher, wait.group),
        };
        let key = (wait.owner, wait.kind, group);
        let watcher = self.by_key.entry(key.clone()).or_insert(Watcher {
            role,
            waits: BTreeMap::new(),
            worker: None,
            is_connected: false,
            sent_through: None,
            starts_at: now,
            losses: None,
        });
        watcher.waits.insert(wait.id, wait.card);
        self.keys.insert(wait.id, key).is_none()
    }

    /// Removes a wait. Returns its worker for dismissal if the worker has no other wait.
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

    /// The connected worker that serves this wait, and the wait's card.
    pub fn serving(&self, id: WaitId) -> Option<(WorkerId, CardId)> {
        let watcher = self.of_wait(id)?;
        Some((watcher.connected_worker()?, *watcher.waits.get(&id)?))
    }

    /// The oldest other wait that shares this one's watcher.
    pub fn oldest_sharing_watcher(&self, id: WaitId) -> Option<WaitId> {
        self.of_wait(id)?
            .waits
            .keys()
            .copied()
            .find(|other| *other != id)
    }

    /// The workers to launch now.
    pub fn start_due(&mut self, ids: &mut Ids, now: Moment) -> Vec<Worker> {
        let mut workers = Vec::new();
        for ((owner, ..), watcher) in &mut self.by_key {
            if let Some(card) = watcher.waits.values().next()
                && watcher.worker.is_none()
                && watcher.starts_at <= now
            {
                let id = *watcher.worker.insert(ids.worker());
                let kind = WorkerKind::Watcher(watcher.role);
                workers.push(Worker::new(kind, id, (*owner, *card)));
            }
        }
        workers
    }

    fn of_worker(&mut self, worker: WorkerId) -> Option<&mut Watcher> {
        self.by_key
            .values_mut()
            .find(|watcher| watcher.worker == Some(worker))
    }

    /// Marks the worker as connected, and returns whether it is a watcher's.
    pub fn connected(&mut self, worker: WorkerId) -> bool {
        let Some(watcher) = self.of_worker(worker) else {
            return false;
        };
        (watcher.is_connected, watcher.sent_through) = (true, Some(WaitId::NONE));
        true
    }

    /// Up to `most` of the waits that the worker has not been sent since it connected, oldest first.
    pub fn next_page(&mut self, worker: WorkerId, most: usize) -> Vec<WaitId> {
        let Some(watcher) = self.of_worker(worker) else {
            return Vec::new();
        };
        let later = watcher.sent_through.into_iter().flat_map(|last| {
            watcher
                .waits
                .range((Bound::Excluded(last), Bound::Unbounded))
        });
        let page: Vec<WaitId> = later.take(most).map(|(id, _)| *id).collect();
        watcher.sent_through = page.get(most - 1).copied();
        page
    }

    /// Schedules the restart of a lost worker. Returns the trouble to record and the affected
    /// waits, unless this is the first loss of a worker that did start.
    pub fn lost(
        &mut self,
        worker: WorkerId,
        worker_exit: &WorkerExit,
        now: Now,
        delivery: &DeliveryLimits,
    ) -> Option<(Trouble, BTreeMap<WaitId, CardId>)> {
        let watcher = self.of_worker(worker)?;
        let has_started = !matches!(worker_exit, WorkerExit::NeverStarted(_));
        if has_started && now.steady - watcher.starts_at >= STABLE_UPTIME {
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
        let role = watcher.role;
        let why = match worker_exit {
            WorkerExit::NeverStarted(why) => format!("its {role} cannot start: {why}"),
            // A single loss is normal: it happens at every shutdown.
            _ if losses.count == 1 => return None,
            _ => format!("its {role} keeps ending"),
        };
        // A worker may report success before it ends, so each loss looks like a new outage. Once
        // the owner has been notified, restart the clock to avoid a notice for each loss.
        let since = if has_started && losses.is_long {
            now.wall
        } else {
            losses.since
        };
        losses.is_long = now.steady - now.steady_at(losses.since) >= delivery.outage_notice;
        Some((Trouble::new(since, &why, false), watcher.waits.clone()))
    }
}
