//! When to poll again, and when errors are too many. No I/O and no clock.

use std::time::Duration;

use super::settings::Settings;
use super::world::Fault;
use crate::model::time::Moment;

pub struct Pace {
    settings: Settings,
    started: Moment,
    errors_in_a_row: u32,
}

impl Pace {
    pub fn new(settings: Settings, started: Moment) -> Self {
        Self {
            settings,
            started,
            errors_in_a_row: 0,
        }
    }

    pub fn after_answer(&mut self, now: Moment) -> Moment {
        self.errors_in_a_row = 0;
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
        if let Fault::RateLimited(Some(wait)) = fault {
            return Some(now + self.settings.fast_interval.max(*wait));
        }
        if awake_for >= self.settings.wake_grace {
            self.errors_in_a_row += 1;
            if self.errors_in_a_row >= self.settings.errors_in_a_row {
                return None;
            }
        }
        Some(now + self.settings.slow_interval)
    }
}
