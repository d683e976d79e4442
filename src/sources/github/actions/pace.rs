//! When to poll again, and when to give up. No I/O and no clock.

use std::time::Duration;

use super::settings::Settings;
use crate::model::time::Moment;
use crate::sources::github::fault::Fault;

/// The longest pause in an outage, in slow intervals.
const LONGEST_PAUSE: u32 = 20;

/// How a watch takes failed polls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    /// A caller is blocked on it, so a few in a row end it.
    Limited,
    /// It is a card's, and ends only if its target is gone.
    UntilGone,
}

pub struct Pace {
    settings: Settings,
    retry_policy: RetryPolicy,
    started: Moment,
    errors_in_a_row: u32,
    /// The last of those errors, that all said that the target is gone.
    absences_in_a_row: u32,
}

impl Pace {
    pub fn new(settings: Settings, retry_policy: RetryPolicy, started: Moment) -> Self {
        Self {
            settings,
            retry_policy,
            started,
            errors_in_a_row: 0,
            absences_in_a_row: 0,
        }
    }

    pub fn after_answer(&mut self, now: Moment) -> Moment {
        (self.errors_in_a_row, self.absences_in_a_row) = (0, 0);
        let is_young = now - self.started < self.settings.fast_period;
        now + if is_young {
            self.settings.fast_interval
        } else {
            self.settings.slow_interval
        }
    }

    /// `None` when it is time to give up.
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
            self.absences_in_a_row = match fault {
                Fault::Deleted(..) | Fault::Invisible(_) => self.absences_in_a_row + 1,
                _ => 0,
            };
            if self.is_hopeless(fault) {
                return None;
            }
        }
        let slow = self.settings.slow_interval;
        let doublings = self.errors_in_a_row.saturating_sub(1);
        Some(
            now + match (fault, self.retry_policy) {
                (Fault::RateLimited { wait, .. }, _) => self.settings.fast_interval.max(*wait),
                // The network is about to be back, however long it was away before the suspend.
                _ if awake_for < self.settings.wake_grace => slow,
                (_, RetryPolicy::Limited) => slow,
                (_, RetryPolicy::UntilGone) => {
                    slow * 2_u32.saturating_pow(doublings).min(LONGEST_PAUSE)
                }
            },
        )
    }

    fn is_hopeless(&self, fault: &Fault) -> bool {
        let enough = self.settings.errors_in_a_row;
        match (self.retry_policy, fault) {
            (RetryPolicy::Limited, _) => self.errors_in_a_row >= enough,
            (_, Fault::Deleted(..)) => self.absences_in_a_row >= enough,
            // Its person has been told, and gets some time to restore the access.
            (_, Fault::Invisible(_)) => self.absences_in_a_row >= enough.saturating_mul(2),
            _ => false,
        }
    }
}
