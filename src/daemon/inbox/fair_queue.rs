//! Whose input is next. Lanes that do not flood come first, and calls before workers' reports.
//! Among equals, people take turns, and then each person's lanes.
//!
//! Taking turns is not enough: a daemon that is always at work makes every call wait for the input
//! in hand, and for the CPU. So a flooding lane is also held back until it has paid for its last
//! input, which leaves the daemon idle most of the time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::cost::Timing;
use super::usage::{Kind, Lane, PAYING_STEP, Usage};
use crate::model::ids::Uid;

/// A flood of calls is held back only this long after it was in another call's way. Alone, a script
/// that makes thousands of cards gets all of the daemon.
const CALLER_MEMORY: Duration = Duration::from_secs(5);
/// How many items of such a script are committed together.
const BATCH_ITEMS: usize = 32;

/// Names a waiting item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(Uid, u64);

#[derive(Debug, PartialEq)]
pub enum Next<T> {
    Batch(Vec<(Lane, T)>),
    /// Nothing may go yet. Ask again after this long, or when something is added.
    Sleep(Option<Duration>),
}

struct Waiting<T> {
    lane: Lane,
    /// From when it is held back no longer, whatever its lane owes.
    released_at: Option<Instant>,
    item: T,
}

pub struct Turns<T> {
    usage: Usage,
    waiting: BTreeMap<Ticket, Waiting<T>>,
    /// Orders tickets, and the times at which people were served.
    counter: u64,
    last_served: BTreeMap<Uid, u64>,
    /// The latest two lanes whose calls met a flood. One of them is not the lane in question.
    callers: [Option<(Lane, Instant)>; 2],
    /// The lane of the batch that the engine is working on.
    in_hand: Option<Lane>,
    /// Whether an item gains from sharing a commit. Others would only make a batch long.
    may_write: fn(&T) -> bool,
}

impl<T> Turns<T> {
    pub fn new(may_write: fn(&T) -> bool) -> Self {
        Self {
            usage: Usage::default(),
            waiting: BTreeMap::new(),
            counter: 0,
            last_served: BTreeMap::new(),
            callers: [None; 2],
            in_hand: None,
            may_write,
        }
    }

    /// Adds an item, which is held back for at most `longest_hold` if that is given.
    pub fn push(
        &mut self,
        lane: Lane,
        item: T,
        longest_hold: Option<Duration>,
        now: Instant,
    ) -> Ticket {
        self.usage.pay_off(now);
        if lane.kind == Kind::Call && !self.usage.standing(lane).is_flooding && self.has_flood() {
            if self.callers[0].is_some_and(|(latest, _)| latest != lane) {
                self.callers[1] = self.callers[0];
            }
            self.callers[0] = Some((lane, now));
        }
        self.counter += 1;
        let ticket = Ticket(lane.person, self.counter);
        let waiting = Waiting {
            lane,
            released_at: longest_hold.map(|hold| now + hold),
            item,
        };
        self.waiting.insert(ticket, waiting);
        ticket
    }

    /// Stops holding an item back. It then goes before all that is added to its lane later.
    pub fn release(&mut self, ticket: Ticket, now: Instant) {
        if let Some(waiting) = self.waiting.get_mut(&ticket) {
            waiting.released_at = Some(now);
        }
    }

    pub fn release_all(&mut self, now: Instant) {
        for waiting in self.waiting.values_mut() {
            waiting.released_at = Some(now);
        }
    }

    pub fn charge(&mut self, lane: Lane, cost: Duration, now: Instant) {
        self.usage.charge(lane, cost, now);
    }

    /// A lane does not pay for the engine's waits for a CPU, unless it floods or has its next input
    /// waiting already. Such a lane would keep the engine to itself on a machine that is busy enough.
    pub fn charge_batch(&mut self, lanes: &[Lane], timing: Timing, now: Instant) {
        self.in_hand = None;
        for &lane in lanes {
            let has_more = self.waiting.values().any(|waiting| waiting.lane == lane);
            let cost = match has_more || self.usage.standing(lane).is_flooding {
                true => timing.elapsed,
                false => timing.own,
            };
            self.charge(lane, cost / lanes.len() as u32, now);
        }
    }

    pub fn next(&mut self, now: Instant) -> Next<T> {
        self.usage.pay_off(now);
        let ready = self.waiting.iter().filter(|(_, it)| self.is_ready(it, now));
        let first = ready.min_by_key(|(ticket, waiting)| {
            let standing = self.usage.standing(waiting.lane);
            let served = self.last_served.get(&waiting.lane.person);
            let urgency = (standing.is_flooding, waiting.lane.kind);
            (urgency, served, standing.debt, **ticket)
        });
        let Some((&ticket, &Waiting { lane, .. })) = first else {
            return Next::Sleep(self.time_to_next(now));
        };
        self.counter += 1;
        self.last_served.insert(lane.person, self.counter);
        self.in_hand = Some(lane);

        let mut tickets = vec![ticket];
        if self.floods_alone(lane, now) {
            let of_person = Ticket(lane.person, 0)..=Ticket(lane.person, u64::MAX);
            let alike = self.waiting.range(of_person).filter(|(other, waiting)| {
                **other != ticket
                    && (self.may_write)(&waiting.item)
                    && self.floods_alone(waiting.lane, now)
            });
            tickets.extend(alike.map(|(other, _)| *other).take(BATCH_ITEMS - 1));
        }
        let mut batch = Vec::new();
        for waiting in tickets.iter().filter_map(|it| self.waiting.remove(it)) {
            batch.push((waiting.lane, waiting.item));
        }
        for (lane, _) in &batch {
            if self.floods_alone(*lane, now) {
                self.usage.forgive(*lane);
            }
        }
        Next::Batch(batch)
    }

    fn is_ready(&self, waiting: &Waiting<T>, now: Instant) -> bool {
        let standing = self.usage.standing(waiting.lane);
        !standing.is_flooding
            || standing.debt.is_zero()
            || waiting.released_at.is_some_and(|at| at <= now)
            || self.floods_alone(waiting.lane, now)
    }

    /// Whether a lane floods with work that was asked for. A worker that prints without end is held
    /// back in any case, so that even a rare call finds the daemon idle.
    fn floods_on_request(&self, lane: Lane) -> bool {
        let standing = self.usage.standing(lane);
        standing.is_flooding && (lane.kind == Kind::Call || standing.is_overflow)
    }

    /// Whether a call that comes now meets such a flood. A script's own other calls never do, since
    /// it waits for each reply.
    fn has_flood(&self) -> bool {
        let waiting = self.waiting.values().map(|waiting| waiting.lane);
        (waiting.chain(self.in_hand)).any(|lane| self.floods_on_request(lane))
    }

    /// Whether a lane has such a flood, and is in nobody's way.
    fn floods_alone(&self, lane: Lane, now: Instant) -> bool {
        let is_another =
            |(caller, at): &(Lane, Instant)| *caller != lane && now < *at + CALLER_MEMORY;
        self.floods_on_request(lane) && !self.callers.iter().flatten().any(is_another)
    }

    fn time_to_next(&self, now: Instant) -> Option<Duration> {
        if self.waiting.is_empty() {
            return None;
        }
        let releases = self.waiting.values().filter_map(|it| it.released_at);
        let waits = releases
            .map(|at| at - now)
            .chain(self.usage.time_to_next_paid());
        Some(waits.min()?.clamp(PAYING_STEP, CALLER_MEMORY))
    }
}

#[cfg(test)]
mod tests;
