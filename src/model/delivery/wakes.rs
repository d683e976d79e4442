//! The wake budget: how often a card may start without a person's message.

use std::collections::VecDeque;
use std::time::Duration;

use crate::model::ids::CardId;
use crate::model::limits::DeliveryLimits;
use crate::model::time::{DAY, HOUR, Moment};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wakes {
    /// The last day's wakes since a person's message, oldest first.
    pub times: VecDeque<Moment>,
    /// The owner is notified of a spent budget once, not again at each wake that the budget allows.
    pub owner_told: bool,
    /// The target of the card watch that fired last.
    pub woken_by: Option<CardId>,
    /// Until when the lead's budget is spent, which also delays a delegated card.
    pub lead_spent_until: Option<Moment>,
}

impl Wakes {
    pub fn count(&mut self, now: Moment) {
        self.times.retain(|time| *time + DAY > now);
        if self.times.is_empty() {
            self.owner_told = false;
        }
        self.times.push_back(now);
    }

    pub fn is_fresh(&self) -> bool {
        self.times.is_empty()
    }

    pub fn within(&self, span: Duration, now: Moment) -> usize {
        self.times.iter().filter(|time| **time + span > now).count()
    }

    /// When the next wake is allowed. `None` if it is allowed now.
    pub fn spent_until(&self, limits: &DeliveryLimits, now: Moment) -> Option<Moment> {
        [(limits.wakes_per_hour, HOUR), (limits.wakes_per_day, DAY)]
            .into_iter()
            .filter_map(|(allowed, span)| {
                let oldest_counted = self.times.len().checked_sub(allowed)?;
                Some(*self.times.get(oldest_counted)? + span)
            })
            .chain(self.lead_spent_until)
            .max()
            .filter(|until| *until > now)
    }

    /// Moves wakes that are in the future, because the clock was set back, to the present.
    pub fn clamp(&mut self, now: Moment) {
        self.times
            .iter_mut()
            .for_each(|time| *time = now.min(*time));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_that_is_always_due_gets_sixty_wakes_an_hour_and_three_hundred_a_day() {
        let limits = DeliveryLimits::default();
        let mut wakes = Wakes::default();
        let mut by_hour = [0; 25];
        for second in 0..25 * 3600 {
            let now = Moment(second * 1000);
            if wakes.spent_until(&limits, now).is_none() {
                wakes.count(now);
                by_hour[second as usize / 3600] += 1;
            }
        }
        assert_eq!(by_hour[..5], [60; 5]);
        assert_eq!(by_hour[5..24], [0; 19]);
        assert_eq!(by_hour[24], 60);
    }
}
