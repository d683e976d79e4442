//! Stores how far each Actions watch has come, and tells its person when it has long been failing.

use std::time::Duration;

use jiff::Timestamp;

use super::Target;
use crate::api::replies::ChangeKind;
use crate::daemon::engine::Engine;
use crate::model::ids::CardId;
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::model::time::Moment;
use crate::model::wait::source::{ActionsProgress, ActionsWatch, Failing};
use crate::store::StoreError;

/// A notice that is overdue by this much came due while the machine was off or suspended. The
/// network then gets as long to come back.
const WAKE_GRACE: Duration = Duration::from_secs(120);

/// When the people of one target's failing watches are to be told.
#[derive(Debug, Default)]
pub struct Notice {
    pub due: Option<Moment>,
    /// The start of an outage whose notice was overdue, and the notice's new time.
    postponed: Option<(Timestamp, Moment)>,
}

impl Notice {
    /// Whether to tell now of the outage that began at `since`. If not, `due` will say when.
    fn is_due(&mut self, since: Timestamp, usual: Moment, now: Moment) -> bool {
        let at = match self.postponed {
            Some((outage, at)) if outage == since => at,
            _ if now - usual > WAKE_GRACE => self.postponed.insert((since, now + WAKE_GRACE)).1,
            _ => usual,
        };
        if at > now {
            self.due = Some(self.due.map_or(at, |due| due.min(at)));
        }
        at <= now
    }
}

impl Engine {
    pub(crate) fn save_progress(
        &mut self,
        card: CardId,
        watch: &ActionsWatch,
        mut progress: ActionsProgress,
    ) -> Result<(), StoreError> {
        let before = self.store.actions_progress(watch.id)?.0;
        // An outage goes on when its reason changes.
        if let (Some(failing), Some(earlier)) = (&mut progress.failing, &before.failing) {
            failing.since = failing.since.min(earlier.since);
        }
        progress.summary = shorten(&progress.summary, LABEL_CHARS);
        let progress = progress.with_failing_in_details();
        if progress != before {
            self.store
                .save_actions_progress(watch.id, &progress, self.now.wall)?;
            self.announce(&self.load(card)?.card, ChangeKind::Card);
        }
        if progress.failing.is_none() && watch.is_failure_told {
            self.update_if_there(card, |card, _| card.note_actions_recovered(watch.id))?;
        }
        Ok(())
    }

    /// For a watch that has no working poller to say so. What it last saw stays.
    pub(crate) fn note_no_poller(
        &mut self,
        card: CardId,
        watch: &ActionsWatch,
        failing: Failing,
    ) -> Result<(), StoreError> {
        let progress = ActionsProgress {
            summary: failing.trouble.clone(),
            failing: Some(failing),
            ..self.store.actions_progress(watch.id)?.0
        };
        self.save_progress(card, watch, progress)
    }

    /// Tells those whose time has come, and notes when the next one's will.
    pub(crate) fn tell_of_failures(&mut self, target: &Target) -> Result<(), StoreError> {
        let Some(poller) = self.pollers.0.get_mut(target) else {
            return Ok(());
        };
        poller.notice.due = None;
        let mut to_tell = Vec::new();
        for (card, watch) in self.store.actions_watches(target.0, &target.1)? {
            let failing = self.store.actions_progress(watch.id)?.0.failing;
            let Some(failing) = failing.filter(|_| !watch.is_failure_told) else {
                continue;
            };
            let usual = self.now.steady_at(failing.since) + self.limits.delivery.outage_notice;
            if failing.needs_person || poller.notice.is_due(failing.since, usual, self.now.steady) {
                to_tell.push((card, watch.id, failing.trouble));
            }
        }
        for (card, watch, trouble) in to_tell {
            self.update_if_there(card, |card, step| {
                card.tell_actions_failing(watch, &trouble, step)
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notice_comes_on_time_unless_the_machine_slept_through_that() {
        let minute = |minutes: i64| Moment(minutes * 60_000);
        let ask = |notice: &mut Notice, now| {
            notice.due = None;
            let is_due = notice.is_due(Timestamp::UNIX_EPOCH, minute(15), minute(now));
            (is_due, notice.due)
        };
        let (mut awake, mut asleep) = (Notice::default(), Notice::default());
        assert_eq!(ask(&mut awake, 14), (false, Some(minute(15))));
        assert_eq!(ask(&mut awake, 15), (true, None));
        assert_eq!(ask(&mut asleep, 480), (false, Some(minute(482))));
        assert_eq!(ask(&mut asleep, 481), (false, Some(minute(482))));
        assert_eq!(ask(&mut asleep, 482), (true, None));
    }
}
