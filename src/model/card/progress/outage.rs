//! The count of tries while a model's provider cannot be used, and the pauses between them.

use std::time::Duration;

use crate::model::agent::Cause;
use crate::model::delivery::backoff::doubled;
use crate::model::limits::DeliveryLimits;
use crate::model::time::Moment;

/// Each try stays in the agent's conversation. Once the tries have added this much, further ones are
/// short probes, or three days of them would fill its context window.
const REPEATED_BYTES: usize = 16 * 1024;

/// Lasts from a turn's first such failure until a try ends in another way. A spent quota with no
/// known reset is one too, since it may be a balance that only a person can top up.
#[derive(Debug, Clone, PartialEq)]
pub struct Outage {
    pub cause: Cause,
    pub reason: String,
    /// Since when the model has not answered. `None` once it has, in the try that is under way.
    pub since: Option<Moment>,
    pub failures: usize,
    /// The sum of the pauses since then. Unlike the clock, it is not used up by a suspend.
    pub waited: Duration,
    /// The text of the tries since the last probe that got through.
    pub repeated_bytes: usize,
    /// The cause of which the owner was told.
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

    /// The pause before the next try. `None` once it has lasted too long.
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

    /// The pauses go on growing, so a provider that keeps failing in mid-turn is not hammered.
    pub fn note_answer(&mut self) {
        (self.since, self.waited) = (None, Duration::ZERO);
    }

    /// A person has written, and may have mended the cause.
    pub fn restart_pauses(&mut self) {
        (self.failures, self.waited, self.repeated_bytes) = (0, Duration::ZERO, 0);
    }

    pub fn count_try(&mut self, text: &str) {
        self.repeated_bytes += text.len();
    }
}
