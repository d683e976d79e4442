//! The queue of inputs for the engine's thread, and the calls that await a reply.
//!
//! Each connection and each worker adds one item and waits until it is taken. That bounds the
//! memory of a flood, and slows its sender without losing anything.

pub mod cost;
mod fair_queue;
mod usage;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde_json::Value;
use tokio::sync::oneshot;

use super::engine::{CallId, Input};
use crate::model::refusal::Refusal;
use cost::Timing;
use fair_queue::{FairQueue, ItemId, Next};
pub use usage::{Origin, Priority};

/// The `longest_hold` for an input that must never be held back.
pub const NO_HOLD: Option<Duration> = Some(Duration::ZERO);

pub type Outcome = Result<Value, Refusal>;

/// Queued inputs. Dropping the sender signals that the engine has taken them.
type Item = (Vec<Input>, oneshot::Sender<()>);

impl Default for FairQueue<Item> {
    fn default() -> Self {
        Self::new(
            |(inputs, _)| !matches!(&inputs[..], [Input::Call(_, _, call)] if call.only_reads()),
        )
    }
}

#[derive(Default)]
struct Queue {
    items: FairQueue<Item>,
    is_tick_due: bool,
    holds_nothing_back: bool,
    is_closed: bool,
}

#[derive(Default)]
pub struct Inbox {
    queue: Mutex<Queue>,
    changed: Condvar,
    last_call: AtomicU64,
    unanswered: Mutex<BTreeMap<CallId, oneshot::Sender<Outcome>>>,
}

/// A handle to inputs that are in the queue.
pub struct Submitted {
    id: ItemId,
    taken: oneshot::Receiver<()>,
}

impl Submitted {
    /// Returns when the engine has taken the inputs. Must not be called again after that.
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

    /// Queues inputs. If their origin floods, they are held back, but no longer than
    /// `longest_hold`.
    pub fn submit(
        &self,
        origin: Origin,
        inputs: Vec<Input>,
        longest_hold: Option<Duration>,
    ) -> Submitted {
        let (sender, taken) = oneshot::channel();
        let id = self.change(|queue| {
            let hold = match queue.holds_nothing_back {
                true => NO_HOLD,
                false => longest_hold,
            };
            (queue.items).push(origin, (inputs, sender), hold, Instant::now())
        });
        Submitted { id, taken }
    }

    pub fn release(&self, submitted: &Submitted) {
        self.change(|queue| queue.items.release(submitted.id, Instant::now()));
    }

    pub fn charge(&self, origin: Origin, cost: Duration) {
        self.queue.lock().items.charge(origin, cost, Instant::now());
    }

    /// Divides the time of a batch among its origins.
    pub fn charge_batch(&self, origins: &[Origin], timing: Timing) {
        (self.queue.lock().items).charge_batch(origins, timing, Instant::now());
    }

    /// Makes the engine check its deadlines.
    pub fn tick(&self) {
        self.change(|queue| queue.is_tick_due = true);
    }

    /// Releases all held inputs and holds no new ones, since a stopping daemon has little time.
    pub fn stop_holding_back(&self) {
        self.change(|queue| {
            queue.holds_nothing_back = true;
            queue.items.release_all(Instant::now());
        });
    }

    /// Ends the engine's thread, once the queue is empty.
    pub fn close(&self) {
        self.stop_holding_back();
        self.change(|queue| queue.is_closed = true);
    }

    /// Blocks until the next batch, and returns its inputs and the origins that share its cost.
    pub fn take(&self) -> Option<(Vec<Input>, Vec<Origin>)> {
        let mut queue = self.queue.lock();
        loop {
            // Every batch checks the deadlines, so a tick needs its own batch only if nothing else
            // is ready.
            let is_tick_due = std::mem::take(&mut queue.is_tick_due);
            match queue.items.next(Instant::now()) {
                Next::Batch(batch) => {
                    let origins = batch.iter().map(|(origin, _)| *origin).collect();
                    let inputs = batch.into_iter().flat_map(|(_, (inputs, _))| inputs);
                    return Some((inputs.collect(), origins));
                }
                Next::Sleep(_) if queue.is_closed => return None,
                Next::Sleep(_) if is_tick_due => return Some((vec![Input::Tick], Vec::new())),
                Next::Sleep(Some(span)) => drop(self.changed.wait_for(&mut queue, span)),
                Next::Sleep(None) => self.changed.wait(&mut queue),
            }
        }
    }

    /// Returns the id for a new call, and the receiver for its reply.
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
