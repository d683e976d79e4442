//! The record of a wait that cannot check its condition, and when to notify the card's owner.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::limits::{DeliveryLimits, NOTIFICATION_BYTES};
use crate::model::text::shorten;
use crate::model::time::{Moment, Now};

/// A notice that is this much overdue came due while the machine was off or suspended. It is then
/// postponed by the same time, so that the network can come back.
const WAKE_GRACE: Duration = Duration::from_secs(120);

/// Why a wait cannot check its condition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub since: Timestamp,
    pub text: String,
    /// Retrying will not help, so the owner is notified at once.
    pub needs_person: bool,
}

impl Trouble {
    pub fn new(since: Timestamp, why: &str, needs_person: bool) -> Self {
        Self {
            since,
            text: format!("will try again: {why}"),
            needs_person,
        }
    }
}

/// Lasts from a wait's first failure until its next successful check, even if the reason changes.
#[derive(Debug, Clone, PartialEq)]
pub struct Failing {
    pub trouble: Trouble,
    /// `trouble.since`, on the steady clock.
    pub started: Moment,
    /// The new time of a notice that was found overdue.
    pub postponed_until: Option<Moment>,
    pub is_reported: bool,
}

impl Failing {
    /// Merges new `trouble` into the earlier record, keeping the earliest start.
    pub fn after(before: Option<Self>, mut trouble: Trouble, now: Now) -> Self {
        trouble.text = shorten(&trouble.text, NOTIFICATION_BYTES);
        trouble.since = trouble.since.min(now.wall);
        let mut failing = Self {
            started: now.steady_at(trouble.since),
            trouble,
            postponed_until: before.as_ref().and_then(|before| before.postponed_until),
            is_reported: before.as_ref().is_some_and(|before| before.is_reported),
        };
        if let Some(before) = before.filter(|before| before.trouble.since <= failing.trouble.since)
        {
            (failing.trouble.since, failing.started) = (before.trouble.since, before.started);
        }
        failing
    }

    pub fn notice_due(&self, delivery: &DeliveryLimits) -> Option<Moment> {
        let due = match self.trouble.needs_person {
            true => self.started,
            false => self
                .postponed_until
                .unwrap_or(self.started + delivery.outage_notice),
        };
        (!self.is_reported).then_some(due)
    }

    /// Whether to notify the owner now. Returns true only once.
    pub fn take_notice(&mut self, delivery: &DeliveryLimits, now: Moment) -> bool {
        let Some(due) = self.notice_due(delivery).filter(|due| *due <= now) else {
            return false;
        };
        match now - due > WAKE_GRACE && !self.trouble.needs_person {
            true => self.postponed_until = Some(now + WAKE_GRACE),
            false => self.is_reported = true,
        }
        self.is_reported
    }
}

#[test]
fn a_notice_comes_on_time_unless_the_machine_slept_through_that() {
    let (minute, delivery) = (
        |minutes: i64| Moment(minutes * 60_000),
        DeliveryLimits::default(),
    );
    let start = Now {
        steady: minute(0),
        wall: Timestamp::UNIX_EPOCH,
    };
    let failing = || Failing::after(None, Trouble::new(start.wall, "down", false), start);
    let ask = |failing: &mut Failing, now| {
        (
            failing.take_notice(&delivery, minute(now)),
            failing.notice_due(&delivery),
        )
    };
    let (mut awake, mut asleep) = (failing(), failing());
    assert_eq!(ask(&mut awake, 14), (false, Some(minute(15))));
    assert_eq!(ask(&mut awake, 15), (true, None));
    assert_eq!(ask(&mut awake, 16), (false, None));
    assert_eq!(ask(&mut asleep, 480), (false, Some(minute(482))));
    assert_eq!(ask(&mut asleep, 481), (false, Some(minute(482))));
    assert_eq!(ask(&mut asleep, 482), (true, None));
}
