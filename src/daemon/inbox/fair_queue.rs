//! Chooses the next input. Origins that do not flood come first, and calls before workers' reports.
//! Among equals, people are served in rotation, and then each person's origins.
//!
//! Rotation is not enough: a daemon that is always busy makes every call wait for the current
//! input, and for the CPU. So a flooding origin is also held back until its debt is paid (see
//! [`super::usage`]), which leaves the daemon idle most of the time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::cost::Timing;
use super::usage::{Origin, PAYMENT_INTERVAL, Priority, Usage};
use crate::model::ids::Uid;

/// A flood of calls is held back only for this long after it has delayed another call. So a script
/// that makes thousands of cards gets all of an otherwise idle daemon.
const CONTENTION_WINDOW: Duration = Duration::from_secs(5);
/// How many items of a flood that delays nobody are committed together.
const BATCH_ITEMS: usize = 32;

/// Identifies a queued item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ItemId(Uid, u64);

#[derive(Debug, PartialEq)]
pub enum Next<T> {
    Batch(Vec<(Origin, T)>),
    /// No item is ready. Ask again after this long, or when an item is added.
    Sleep(Option<Duration>),
}

struct Waiting<T> {
    origin: Origin,
    /// When the item stops being held back, whatever its origin's debt.
    released_at: Option<Instant>,
    item: T,
}

pub struct FairQueue<T> {
    usage: Usage,
    waiting: BTreeMap<ItemId, Waiting<T>>,
    /// A sequence number, for item ids and for `last_served`.
    counter: u64,
    last_served: BTreeMap<Uid, u64>,
    /// The last two origins whose calls met a flood. With two, one always differs from the flooding
    /// origin.
    callers: [Option<(Origin, Instant)>; 2],
    /// The origin of the batch that the engine is working on.
    current: Option<Origin>,
    /// Whether an item may write, and so gains from sharing a commit. Others would only lengthen a
    /// batch.
    may_write: fn(&T) -> bool,
}

impl<T> FairQueue<T> {
    pub fn new(may_write: fn(&T) -> bool) -> Self {
        Self {
            usage: Usage::default(),
            waiting: BTreeMap::new(),
            counter: 0,
            last_served: BTreeMap::new(),
            callers: [None; 2],
            current: None,
            may_write,
        }
    }

    /// Adds an item, which is held back for at most `longest_hold` if that is given.
    pub fn push(
        &mut self,
        origin: Origin,
        item: T,
        longest_hold: Option<Duration>,
        now: Instant,
    ) -> ItemId {
        self.usage.pay_off(now);
        if origin.priority == Priority::Call
            && !self.usage.of_origin(origin).is_flooding
            && self.has_flood()
        {
            if self.callers[0].is_some_and(|(latest, _)| latest != origin) {
                self.callers[1] = self.callers[0];
            }
            self.callers[0] = Some((origin, now));
        }
        self.counter += 1;
        let id = ItemId(origin.person, self.counter);
        let waiting = Waiting {
            origin,
            released_at: longest_hold.map(|hold| now + hold),
            item,
        };
        self.waiting.insert(id, waiting);
        id
    }

    /// Stops holding an item back. The item then goes before any later one from its origin.
    pub fn release(&mut self, id: ItemId, now: Instant) {
        if let Some(waiting) = self.waiting.get_mut(&id) {
            waiting.released_at = Some(now);
        }
    }

    pub fn release_all(&mut self, now: Instant) {
        for waiting in self.waiting.values_mut() {
            waiting.released_at = Some(now);
        }
    }

    pub fn charge(&mut self, origin: Origin, cost: Duration, now: Instant) {
        self.usage.charge(origin, cost, now);
    }

    /// Charges a batch's time to its origins. The engine's waits for a CPU count only for an origin
    /// that floods or already has its next input queued, which on a busy machine would otherwise
    /// monopolise the engine.
    pub fn charge_batch(&mut self, origins: &[Origin], timing: Timing, now: Instant) {
        self.current = None;
        for &origin in origins {
            let has_more = self
                .waiting
                .values()
                .any(|waiting| waiting.origin == origin);
            let cost = match has_more || self.usage.of_origin(origin).is_flooding {
                true => timing.elapsed,
                false => timing.own,
            };
            self.charge(origin, cost / origins.len() as u32, now);
        }
    }

    pub fn next(&mut self, now: Instant) -> Next<T> {
        self.usage.pay_off(now);
        let ready = self.waiting.iter().filter(|(_, it)| self.is_ready(it, now));
        let first = ready.min_by_key(|(id, waiting)| {
            let usage = self.usage.of_origin(waiting.origin);
            let served = self.last_served.get(&waiting.origin.person);
            let urgency = (usage.is_flooding, waiting.origin.priority);
            (urgency, served, usage.debt, **id)
        });
        let Some((&id, &Waiting { origin, .. })) = first else {
            return Next::Sleep(self.time_to_next(now));
        };
        self.counter += 1;
        self.last_served.insert(origin.person, self.counter);
        self.current = Some(origin);

        let mut ids = vec![id];
        if self.floods_alone(origin, now) {
            let of_person = ItemId(origin.person, 0)..=ItemId(origin.person, u64::MAX);
            let alike = self.waiting.range(of_person).filter(|(other, waiting)| {
                **other != id
                    && (self.may_write)(&waiting.item)
                    && self.floods_alone(waiting.origin, now)
            });
            ids.extend(alike.map(|(other, _)| *other).take(BATCH_ITEMS - 1));
        }
        let mut batch = Vec::new();
        for waiting in ids.iter().filter_map(|it| self.waiting.remove(it)) {
            batch.push((waiting.origin, waiting.item));
        }
        for (origin, _) in &batch {
            if self.floods_alone(*origin, now) {
                self.usage.forgive(*origin);
            }
        }
        Next::Batch(batch)
    }

    fn is_ready(&self, waiting: &Waiting<T>, now: Instant) -> bool {
        let usage = self.usage.of_origin(waiting.origin);
        !usage.is_flooding
            || usage.debt.is_zero()
            || waiting.released_at.is_some_and(|at| at <= now)
            || self.floods_alone(waiting.origin, now)
    }

    /// Whether an origin floods with work that was asked for. A worker that prints without end does
    /// not count: it is always held back, so that even a rare call finds the daemon idle.
    fn floods_on_request(&self, origin: Origin) -> bool {
        let usage = self.usage.of_origin(origin);
        usage.is_flooding && (origin.priority == Priority::Call || usage.is_overflow)
    }

    /// Whether a call that arrives now meets a flood of requested work. A script's own other calls
    /// never do, since the script waits for each reply.
    fn has_flood(&self) -> bool {
        let waiting = self.waiting.values().map(|waiting| waiting.origin);
        (waiting.chain(self.current)).any(|origin| self.floods_on_request(origin))
    }

    /// Whether an origin floods with requested work, and has delayed no other caller lately.
    fn floods_alone(&self, origin: Origin, now: Instant) -> bool {
        let is_another =
            |(caller, at): &(Origin, Instant)| *caller != origin && now < *at + CONTENTION_WINDOW;
        self.floods_on_request(origin) && !self.callers.iter().flatten().any(is_another)
    }

    fn time_to_next(&self, now: Instant) -> Option<Duration> {
        if self.waiting.is_empty() {
            return None;
        }
        let releases = self.waiting.values().filter_map(|it| it.released_at);
        let waits = releases
            .map(|at| at - now)
            .chain(self.usage.time_to_next_paid());
        Some(waits.min()?.clamp(PAYMENT_INTERVAL, CONTENTION_WINDOW))
    }
}

#[cfg(test)]
mod tests;
