//! The loop that looks after all of one person's file waits: it looks at a path when the kernel
//! says that it may have changed, and every few seconds where the kernel cannot say.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::condition::Condition;
use super::inotify::{Inotify, Watch};
use super::look::{Seen, look};
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::ids::WaitId;
use crate::sources::source::Watcher;
use crate::sys::clock::wall_time;

const POLL_PAUSE: Duration = Duration::from_secs(2);
/// Events come in bursts, and one look serves all of a burst.
const BURST_TIME: Duration = Duration::from_millis(20);
/// A path that keeps changing gets no more than about a tenth of a core.
const REST_PER_LOOK: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(20);
/// The loop waits this long for a look. One that takes longer finishes on its own thread.
const QUICK_LOOK: Duration = Duration::from_millis(100);
/// A wait counts as failing while its look takes longer, as on an NFS mount whose server is away.
const LOOK_TIMEOUT: Duration = Duration::from_secs(10);

struct LookResult {
    watches: Vec<Watch>,
    /// The watches tell of every change, so the path need not be polled.
    is_watched: bool,
    seen: io::Result<Seen>,
}

struct FileWait {
    condition: Condition,
    watches: Vec<Watch>,
    look_at: Option<Instant>,
    rests_until: Instant,
    /// A look that is still going on, and when it began.
    slow_look: Option<(Receiver<LookResult>, Instant)>,
}

/// `condition_of` turns the daemon's order into the condition to check. If it fails, the wait is
/// reported as failing, and it is tried again.
pub fn watch(
    watcher: &mut dyn Watcher,
    condition_of: impl Fn(&WatchOrder, &dyn Watcher) -> io::Result<Condition>,
) {
    // If the person has no inotify instance left, every path is polled.
    let inotify = Inotify::new().ok().map(Arc::new);
    let (mut waits, mut watches) = (BTreeMap::new(), BTreeSet::new());
    while !watcher.is_leaving() {
        let needs_retry = take_orders(&mut waits, watcher, &condition_of);
        for (id, wait) in &mut waits {
            if wait.look_at.is_some_and(|at| at <= Instant::now())
                && let Some(report) = wait.look(inotify.clone())
            {
                let is_finished = report.finished.is_some();
                watcher.report(*id, report);
                wait.look_at.take_if(|_| is_finished);
            }
        }
        let retry = needs_retry.then(|| Instant::now() + POLL_PAUSE);
        let until = waits
            .values()
            .filter_map(|wait| wait.look_at)
            .chain(retry)
            .min();
        let Some(inotify) = &inotify else {
            watcher.sleep(&[], until);
            continue;
        };
        let in_use = waits
            .values()
            .flat_map(|wait| &wait.watches)
            .map(|(watch, _)| *watch);
        let before = std::mem::replace(&mut watches, in_use.collect());
        before
            .difference(&watches)
            .for_each(|watch| inotify.unwatch(*watch));
        watcher.sleep(&inotify.descriptors(), until);
        let changes = inotify.read();
        for wait in waits
            .values_mut()
            .filter(|wait| changes.concern(&wait.watches))
        {
            wait.look_at = wait.look_at.into_iter().chain([wait.rests_until]).min();
        }
        if !changes.is_empty() {
            watcher.sleep(&[], Some(Instant::now() + BURST_TIME));
        }
    }
}

/// Brings `waits` in line with the watcher's. Returns whether an order has to be read again later.
fn take_orders(
    waits: &mut BTreeMap<WaitId, FileWait>,
    watcher: &mut dyn Watcher,
    condition_of: impl Fn(&WatchOrder, &dyn Watcher) -> io::Result<Condition>,
) -> bool {
    let (orders, mut failures) = (watcher.waits(), Vec::new());
    waits.retain(|id, _| orders.binary_search_by_key(id, |order| order.id).is_ok());
    for order in orders {
        if let Entry::Vacant(place) = waits.entry(order.id) {
            match condition_of(order, watcher) {
                Ok(condition) => drop(place.insert(FileWait::new(condition))),
                Err(error) => {
                    failures.push((order.id, Report::failing(order, &error.to_string(), true)))
                }
            }
        }
    }
    let needs_retry = !failures.is_empty();
    failures
        .into_iter()
        .for_each(|(id, report)| watcher.report(id, report));
    needs_retry
}

impl FileWait {
    fn new(condition: Condition) -> Self {
        let now = Instant::now();
        Self {
            condition,
            watches: Vec::new(),
            look_at: Some(now),
            rests_until: now,
            slow_look: None,
        }
    }

    fn look(&mut self, inotify: Option<Arc<Inotify>>) -> Option<Report> {
        let was_slow = self.slow_look.is_some();
        let (result, began) =
            (self.slow_look.take()).unwrap_or_else(|| (self.begin_look(inotify), Instant::now()));
        let looked = result.recv_timeout(if was_slow { Duration::ZERO } else { QUICK_LOOK });
        let now = Instant::now();
        let (is_watched, seen) = match looked {
            Ok(looked) => {
                self.watches = looked.watches;
                (looked.is_watched && looked.seen.is_ok(), looked.seen)
            }
            Err(RecvTimeoutError::Disconnected) => {
                (false, Err(io::Error::other("no thread could be started")))
            }
            Err(RecvTimeoutError::Timeout) => {
                self.slow_look = Some((result, began));
                self.look_at = Some(now + (now - began).min(POLL_PAUSE));
                let error = io::Error::other("its file system is slow to answer");
                return (now - began > LOOK_TIMEOUT)
                    .then(|| self.condition.failed(&error, wall_time()));
            }
        };
        self.rests_until = now + ((now - began) * REST_PER_LOOK).min(LONGEST_REST);
        let report = self.condition.judge(seen, is_watched, now, wall_time());
        // Events that came during a slow look were not known to be this wait's, so it looks again.
        let poll = (!is_watched || was_slow).then(|| self.rests_until.max(now + POLL_PAUSE));
        self.look_at = poll.into_iter().chain(self.condition.settles_at()).min();
        report
    }

    /// Looks on another thread, since a file system that does not answer would block all waits.
    fn begin_look(&self, inotify: Option<Arc<Inotify>>) -> Receiver<LookResult> {
        let (path, with_entries) = (self.condition.path.clone(), self.condition.needs_entries());
        let (sender, result) = mpsc::channel();
        // If the thread does not start, the receiver finds its sender gone.
        let _ = std::thread::Builder::new().spawn(move || {
            // The watches are set before the look, so that no change falls between the two.
            let (watches, is_watched) = inotify
                .map(|inotify| inotify.watch(&path))
                .unwrap_or_default();
            let seen = look(&path, with_entries);
            // The wait may have ended meanwhile.
            let _ = sender.send(LookResult {
                watches,
                is_watched,
                seen,
            });
        });
        result
    }
}
