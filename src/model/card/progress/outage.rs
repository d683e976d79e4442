//! The record of retries while a model's provider cannot be used, and the pauses between them.

use std::time::Duration;

use crate::model::agent::Cause;
use crate::model::delivery::backoff::doubled;
use crate::model::limits::DeliveryLimits;
use crate::model::time::Moment;

/// Each attempt stays in the agent's conversation. After attempts have added this many bytes, short
/// probes replace them, so that three days of retries cannot fill the context window.
const REPEATED_BYTES: usize = 16 * 1024;

/// An outage lasts from a turn's first provider failure until an attempt ends in another way. A
/// spent quota with no known reset counts too, since it may need a person to top up a balance.
#[derive(Debug, Clone, PartialEq)]
pub struct Outage {
    pub cause: Cause,
    pub reason: String,
    /// Since when the model has not answered. `None` if it has answered in the current attempt.
    pub since: Option<Moment>,
    pub failures: usize,
    /// The sum of the pauses since `since`. Unlike elapsed time, it does not grow during a suspend.
    pub waited: Duration,
    /// The total size of the prompts that were sent since the last successful probe.
    pub repeated_bytes: usize,
    /// The cause that the owner was last notified of.
    pub told: Option<Cause>,
}

impl Outage {
    pub fn new(cause: Cause) -> Self {
        Self {
            cause,
            reason: String::new(),
            since: None,
            failures: 0,
            waited: Duration::ZERO,
            repeated_bytes: 0,
            told: None,
        }
    }

    pub fn needs_probe(&self) -> bool {
        self.repeated_bytes >= REPEATED_BYTES
    }

    /// The pause before the next attempt. `None` once the outage has reached `outage_limit`.
    pub fn next_pause(&mut self, delivery: &DeliveryLimits) -> Option<Duration> {
        if self.waited >= delivery.outage_limit {
            return None;
        }
        self.failures += 1;
        // These tries do not count against the wake budget, so a zero pause would be a busy loop.
        let first = delivery.retry_pause.max(Duration::from_millis(1));
        let pause = doubled(first, self.failures).min(delivery.max_retry_pause);
        self.waited += pause;
        Some(pause)
    }

    /// Records that the model answered. `failures` is kept, so that the pauses keep growing for a
    /// provider that fails in mid-turn.
    pub fn note_answer(&mut self) {
        (self.since, self.waited) = (None, Duration::ZERO);
    }

    /// Resets the backoff, since a person who writes to the card may have fixed the cause.
    pub fn restart_pauses(&mut self) {
        (self.failures, self.waited, self.repeated_bytes) = (0, Duration::ZERO, 0);
    }

    pub fn count_try(&mut self, text: &str) {
        self.repeated_bytes += text.len();
    }
}
