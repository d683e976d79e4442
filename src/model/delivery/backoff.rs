//! Pauses that grow with each failure in a row.

use std::time::Duration;

use crate::model::limits::DeliveryLimits;
use crate::model::time::DAY;

/// The pause after this many consecutive failures.
pub fn retry_pause(delivery: &DeliveryLimits, failures: usize) -> Duration {
    doubled(delivery.retry_pause, failures).min(DAY)
}

/// The `first` pause, doubled for each failure after the first.
pub fn doubled(first: Duration, failures: usize) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(24))
}
