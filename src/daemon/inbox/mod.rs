//! Where inputs wait for the engine's thread, and calls for their replies.
//!
//! Each connection and each worker adds one item and waits until it is taken. That bounds the
//! memory of a flood, and slows its sender without losing anything.

pub mod cost;
mod fair_queue;
mod usage;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, PoisonError};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::oneshot;

use super::engine::{CallId, Input};
use crate::model::refusal::Refusal;
use crate::sys::shared::Shared;
use cost::Timing;
use fair_queue::{Next, Ticket, Turns};
pub use usage::{Kind, Lane};

/// The longest hold of an input that is never held back.
pub const NO_HOLD: Option<Duration> = Some(Duration::ZERO);

pub type Outcome = Result<Value, Refusal>;

/// Dropping the sender tells that the inputs were taken.
type Item = (Vec<Input>, oneshot::Sender<()>);

impl Default for Turns<Item> {
    fn default() -> Self {
        Self::new(
            |(inputs, _)| !matches!(&inputs[..], [Input::Call(_, _, call)] if call.only_reads()),
        )
    }
}

#[derive(Default)]
struct Queue {
    turns: Turns<Item>,
    is_tick_due: bool,
    holds_nothing_back: bool,
    is_closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    queue: Shared<Queue>,
    changed: Condvar,
    last_call: AtomicU64,
    unanswered: Shared<BTreeMap<CallId, oneshot::Sender<Outcome>>>,
}

/// Inputs that have been added.
pub struct Submitted {
    ticket: Ticket,
    taken: oneshot::Receiver<()>,
}

impl Submitted {
    /// Returns when the engine has taken the inputs. It must not be called again after that.
    pub async fn taken(&mut self) {
        let _ = (&mut self.taken).await;
    }
}

impl Inbox {
    fn change<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let result = change(&mut self.queue.lock());
        self.changed.notify_one();
        result
    }

    /// If the lane floods, the inputs are held back, but no longer than `longest_hold`.
    pub fn submit(
        &self,
        lane: Lane,
        inputs: Vec<Input>,
        longest_hold: Option<Duration>,
    ) -> Submitted {
        let (sender, taken) = oneshot::channel();
        let ticket = self.change(|queue| {
            let hold = match queue.holds_nothing_back {
                true => NO_HOLD,
                false => longest_hold,
            };
            (queue.turns).push(lane, (inputs, sender), hold, Instant::now())
        });
        Submitted { ticket, taken }
    }

    pub fn release(&self, submitted: &Submitted) {
        self.change(|queue| queue.turns.release(submitted.ticket, Instant::now()));
    }

    pub fn charge(&self, lane: Lane, cost: Duration) {
        self.queue.lock().turns.charge(lane, cost, Instant::now());
    }

    /// Divides the time of a batch among its lanes.
    pub fn charge_batch(&self, lanes: &[Lane], timing: Timing) {
        (self.queue.lock().turns).charge_batch(lanes, timing, Instant::now());
    }

    /// Has the engine look at the time.
    pub fn tick(&self) {
        self.change(|queue| queue.is_tick_due = true);
    }

    /// For a daemon that is stopping, and has little time for what has reached it.
    pub fn stop_holding_back(&self) {
        self.change(|queue| {
            queue.holds_nothing_back = true;
            queue.turns.release_all(Instant::now());
        });
    }

    /// Ends the engine's thread, once it has taken all that is here.
    pub fn close(&self) {
        self.stop_holding_back();
        self.change(|queue| queue.is_closed = true);
    }

    /// Blocks until the next batch, and returns its inputs and the lanes that share its cost.
    pub fn take(&self) -> Option<(Vec<Input>, Vec<Lane>)> {
        let mut queue = self.queue.lock();
        loop {
            // Every batch looks at the time, so a tick needs one of its own only if there is no other.
            let is_tick_due = std::mem::take(&mut queue.is_tick_due);
            queue = match queue.turns.next(Instant::now()) {
                Next::Batch(batch) => {
                    let lanes = batch.iter().map(|(lane, _)| *lane).collect();
                    let inputs = batch.into_iter().flat_map(|(_, (inputs, _))| inputs);
                    return Some((inputs.collect(), lanes));
                }
                Next::Sleep(_) if queue.is_closed => return None,
                Next::Sleep(_) if is_tick_due => return Some((vec![Input::Tick], Vec::new())),
                Next::Sleep(Some(span)) => {
                    let woken = self.changed.wait_timeout(queue, span);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
                Next::Sleep(None) => {
                    (self.changed.wait(queue)).unwrap_or_else(PoisonError::into_inner)
                }
            };
        }
    }

    /// The id for a new call, and where its reply will arrive.
    pub fn new_call(&self) -> (CallId, oneshot::Receiver<Outcome>) {
        let id = CallId(self.last_call.fetch_add(1, Ordering::Relaxed));
        let (caller, outcome) = oneshot::channel();
        self.unanswered.lock().insert(id, caller);
        (id, outcome)
    }

    pub fn forget_call(&self, call: CallId) {
        self.unanswered.lock().remove(&call);
    }

    pub fn reply(&self, call: CallId, outcome: Outcome) {
        if let Some(caller) = self.unanswered.lock().remove(&call) {
            // The caller may have hung up meanwhile.
            let _ = caller.send(outcome);
        }
    }
}
