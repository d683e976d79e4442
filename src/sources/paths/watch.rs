//! The loop that serves all of one person's waits on paths: it looks at a path when the kernel says
//! that it may have changed, and every few seconds where the kernel cannot say. Its work follows what
//! happens, and not the number of waits.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::inotify::{Inotify, Watch, WatchIndex};
use super::looker::{LookResult, Looker};
use super::path_wait::PathWait;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::ids::WaitId;
use crate::sources::source::Watcher;

const POLL_PAUSE: Duration = Duration::from_secs(2);
/// Events come in bursts, and one look serves all of a burst.
const BURST_TIME: Duration = Duration::from_millis(20);
/// A path that keeps changing gets no more than about a tenth of a core.
const REST_PER_LOOK: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(20);
/// The loop waits this long for a look, and looks for this long before it attends to the daemon.
const QUICK_LOOK: Duration = Duration::from_millis(100);
/// A wait counts as failing while its look takes longer, as on an NFS mount whose server is away.
const LOOK_TIMEOUT: Duration = Duration::from_secs(10);

enum Stage<W> {
    /// The daemon's order has not been read, or could not be.
    Unread,
    Idle(Box<W>),
    /// A look that is taking long, when it began, and at which path.
    Slow(Box<(Looker<W>, Instant, String)>),
}

struct Entry<W> {
    stage: Stage<W>,
    watches: Vec<Watch>,
    look_at: Option<Instant>,
    rests_until: Instant,
}

type ReadOrder<W> = fn(&WatchOrder, &dyn Watcher) -> io::Result<W>;

struct Paths<'a, W> {
    watcher: &'a mut dyn Watcher,
    read_order: ReadOrder<W>,
    /// `None` if the person has no inotify instance left. Every path is then polled.
    inotify: Option<Arc<Inotify>>,
    looker: Option<Looker<W>>,
    entries: BTreeMap<WaitId, Entry<W>>,
    index: WatchIndex,
    schedule: BTreeSet<(Instant, WaitId)>,
}

/// If `read_order` fails with `InvalidInput`, the wait ends. After any other error it is reported as
/// failing, and is tried again.
pub fn watch<W: PathWait>(watcher: &mut dyn Watcher, read_order: ReadOrder<W>) {
    let inotify = Inotify::new().ok().map(Arc::new);
    let mut paths = Paths {
        watcher,
        read_order,
        inotify: inotify.clone(),
        looker: None,
        entries: BTreeMap::new(),
        index: WatchIndex::default(),
        schedule: BTreeSet::new(),
    };
    let mut burst_ends = Instant::now();
    while !paths.watcher.is_leaving() {
        paths.take_orders();
        paths.look_at_due();
        let next = paths.schedule.first().map(|(at, _)| *at);
        match &inotify {
            None => paths.watcher.sleep(&[], next),
            Some(_) if Instant::now() < burst_ends => paths
                .watcher
                .sleep(&[], next.into_iter().chain([burst_ends]).min()),
            Some(inotify) => {
                paths.watcher.sleep(&inotify.descriptors(), next);
                if paths.take_events(inotify) {
                    burst_ends = Instant::now() + BURST_TIME;
                }
            }
        }
    }
}

impl<W: PathWait> Paths<'_, W> {
    fn take_orders(&mut self) {
        let now = Instant::now();
        for id in self.watcher.take_changed() {
            if self.watcher.wait(id).is_none() {
                self.set_watches(id, Vec::new());
                self.entries.remove(&id);
                continue;
            }
            self.entries.entry(id).or_insert(Entry {
                stage: Stage::Unread,
                watches: Vec::new(),
                look_at: None,
                rests_until: now,
            });
            self.look_by(id, now);
        }
    }

    /// Schedules looks for what has changed, and returns whether anything had.
    fn take_events(&mut self, inotify: &Inotify) -> bool {
        let changes = inotify.read();
        let concerned = match changes.affects_every_path {
            true => self.entries.keys().copied().collect(),
            false => self.index.concerned(&changes),
        };
        for id in concerned {
            if let Some(entry) = self.entries.get(&id) {
                self.look_by(id, entry.rests_until);
            }
        }
        !changes.is_empty()
    }

    /// Has the wait looked at no later than `time`.
    fn look_by(&mut self, id: WaitId, time: Instant) {
        if let Some(entry) = self.entries.get_mut(&id)
            && entry.look_at.is_none_or(|at| time < at)
        {
            if let Some(later) = entry.look_at.replace(time) {
                self.schedule.remove(&(later, id));
            }
            self.schedule.insert((time, id));
        }
    }

    fn look_at_due(&mut self) {
        let began = Instant::now();
        while began.elapsed() < QUICK_LOOK
            && let Some((_, id)) = self
                .schedule
                .extract_if(..=(began, WaitId(i64::MAX)), |_| true)
                .next()
        {
            if let Err(error) = self.look(id) {
                let report = match error.kind() {
                    io::ErrorKind::InvalidInput => Report::impossible(error.to_string()),
                    _ => Report::failing(&error.to_string(), true),
                };
                self.watcher.report(id, report);
                self.look_by(id, Instant::now() + POLL_PAUSE);
            }
        }
    }

    fn look(&mut self, id: WaitId) -> io::Result<()> {
        let (Some(entry), Some(order)) = (self.entries.get_mut(&id), self.watcher.wait(id)) else {
            return Ok(());
        };
        entry.look_at = None;
        // The wait is among the changed ones when it has caught up.
        if self.watcher.is_behind(id) {
            return Ok(());
        }
        let looker = match &mut self.looker {
            Some(looker) => looker,
            none => none.insert(Looker::start(self.inotify.clone())?),
        };
        let wait = match std::mem::replace(&mut entry.stage, Stage::Unread) {
            Stage::Unread => Box::new((self.read_order)(order, self.watcher)?),
            Stage::Idle(wait) => wait,
            Stage::Slow(slow) => {
                self.check_slow_look(id, slow);
                return Ok(());
            }
        };
        let (began, path) = (Instant::now(), super::shown(wait.path()));
        looker.begin(wait);
        if let Ok(result) = looker.results.recv_timeout(QUICK_LOOK) {
            self.finish_look(id, result, began);
        } else if let Some(looker) = self.looker.take() {
            self.check_slow_look(id, Box::new((looker, began, path)));
        }
        Ok(())
    }

    fn check_slow_look(&mut self, id: WaitId, slow: Box<(Looker<W>, Instant, String)>) {
        let ((looker, began, path), now) = (&*slow, Instant::now());
        if let Ok(mut result) = looker.results.try_recv() {
            // Events that came during the look were not known to be this wait's.
            result.is_watched = false;
            return self.finish_look(id, result, *began);
        }
        if now - *began > LOOK_TIMEOUT {
            let why = format!("cannot look at {path}: its file system is slow to answer");
            self.watcher.report(id, Report::failing(&why, false));
        }
        self.look_by(id, now + (now - *began).min(POLL_PAUSE));
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.stage = Stage::Slow(slow);
        }
    }

    fn finish_look(&mut self, id: WaitId, result: LookResult<W>, began: Instant) {
        let (Some(entry), now) = (self.entries.get_mut(&id), Instant::now()) else {
            return;
        };
        // A file is opened before it is watched, so a write may have fallen between the two.
        let has_new_files = entry.watches != result.watches && !result.wait.open_files().is_empty();
        entry.stage = Stage::Idle(result.wait);
        entry.rests_until = now + ((now - began) * REST_PER_LOOK).min(LONGEST_REST);
        let report = result.looked.report;
        let is_failing = report
            .as_ref()
            .is_some_and(|report| report.status.trouble.is_some());
        let poll =
            (!result.is_watched || is_failing).then(|| entry.rests_until.max(now + POLL_PAUSE));
        let times = [
            poll,
            result.looked.again_at,
            has_new_files.then_some(entry.rests_until),
        ];
        self.set_watches(id, result.watches);
        times
            .into_iter()
            .flatten()
            .for_each(|time| self.look_by(id, time));
        if let Some(report) = report {
            self.watcher.report(id, report);
        }
    }

    fn set_watches(&mut self, id: WaitId, watches: Vec<Watch>) {
        if let (Some(entry), Some(inotify)) = (self.entries.get_mut(&id), &self.inotify) {
            let unused = self.index.replace(id, &entry.watches, &watches);
            unused.into_iter().for_each(|watch| inotify.unwatch(watch));
            entry.watches = watches;
        }
    }
}
