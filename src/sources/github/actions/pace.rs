//! Decides when to poll again, and when to give up. No I/O and no clock.

use std::time::Duration;

use super::settings::Settings;
use crate::model::time::Moment;
use crate::sources::github::fault::Fault;

/// The longest pause in an outage, in slow intervals.
const LONGEST_PAUSE: u32 = 20;

/// How long a watch retries failed polls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    /// A few failures in a row end the watch, since a caller is blocked on it.
    Limited,
    /// The watch ends only if its target is gone. This is for a card's watch.
    UntilGone,
}

pub struct Pace {
    settings: Settings,
    retry_policy: RetryPolicy,
    started: Moment,
    errors_in_a_row: u32,
    /// How many of the latest errors in a row said that the target is gone.
    not_found_in_a_row: u32,
}

impl Pace {
    pub fn new(settings: Settings, retry_policy: RetryPolicy, started: Moment) -> Self {
        Self {
            settings,
            retry_policy,
            started,
            errors_in_a_row: 0,
            not_found_in_a_row: 0,
        }
    }

    pub fn after_answer(&mut self, now: Moment) -> Moment {
        (self.errors_in_a_row, self.not_found_in_a_row) = (0, 0);
        let is_new = now - self.started < self.settings.fast_period;
        now + if is_new {
            self.settings.fast_interval
        } else {
            self.settings.slow_interval
        }
    }

    /// Returns when to poll next, or `None` when it is time to give up.
    pub fn after_fault(
        &mut self,
        fault: &Fault,
        now: Moment,
        awake_for: Duration,
    ) -> Option<Moment> {
        let ends_by_itself = matches!(
            fault,
            Fault::RateLimited {
                is_stated: true,
                ..
            }
        );
        if !ends_by_itself && awake_for >= self.settings.wake_grace {
            self.errors_in_a_row += 1;
            self.not_found_in_a_row = match fault {
                Fault::Deleted(..) | Fault::Invisible(_) => self.not_found_in_a_row + 1,
                _ => 0,
            };
            if self.should_give_up(fault) {
                return None;
            }
        }
        let slow = self.settings.slow_interval;
        let doublings = self.errors_in_a_row.saturating_sub(1);
        Some(
            now + match (fault, self.retry_policy) {
                (Fault::RateLimited { wait, .. }, _) => self.settings.fast_interval.max(*wait),
                // No backoff after a suspend: the network is about to be back, however long it was
                // down before.
                _ if awake_for < self.settings.wake_grace => slow,
                (_, RetryPolicy::Limited) => slow,
                (_, RetryPolicy::UntilGone) => {
                    slow * 2_u32.saturating_pow(doublings).min(LONGEST_PAUSE)
                }
            },
        )
    }

    fn should_give_up(&self, fault: &Fault) -> bool {
        let enough = self.settings.errors_in_a_row;
        match (self.retry_policy, fault) {
            (RetryPolicy::Limited, _) => self.errors_in_a_row >= enough,
            (_, Fault::Deleted(..)) => self.not_found_in_a_row >= enough,
            // The card's owner has been told, and gets some time to restore access.
            (_, Fault::Invisible(_)) => self.not_found_in_a_row >= enough.saturating_mul(2),
            _ => false,
        }
    }
}
