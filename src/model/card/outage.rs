//! Waiting out a model's provider that is overloaded or unreachable, or that refuses the login.

use super::progress::message::{Pause, PauseKind};
use super::progress::outage::Outage;
use super::{Card, State};
use crate::model::agent::Cause;
use crate::model::delivery::notification::NotificationKind;
use crate::model::limits::{DeliveryLimits, LABEL_CHARS};
use crate::model::step::Step;
use crate::model::text::shorten;
use crate::model::time::Moment;

impl Card {
    /// Notes a failed try.
    pub(crate) fn note_outage(&mut self, cause: Cause, reason: &str, now: Moment) -> &mut Outage {
        let outage = self.progress.outage.get_or_insert(Outage::new(cause));
        (outage.cause, outage.reason) = (cause, shorten(reason, LABEL_CHARS));
        outage.since.get_or_insert(now);
        outage
    }

    /// Whether the next try is to be a probe. An agent with no conversation keeps no tries.
    pub fn needs_probe(&self) -> bool {
        let outage = self.progress.outage.as_ref();
        self.progress.conversation.is_some() && outage.is_some_and(Outage::needs_probe)
    }

    pub(crate) fn is_probing(&self) -> bool {
        (self.progress.turn.as_ref()).is_some_and(|turn| turn.is_probe)
    }

    /// A probe has met no outage. Its turn counts for nothing, and what waited behind it goes now.
    pub(crate) fn end_probe(&mut self, step: &Step) {
        let progress = &mut self.progress;
        progress.turn = None;
        progress.pause = Some(Pause {
            kind: PauseKind::Quota,
            until: step.now.steady,
        });
        if let Some(outage) = &mut progress.outage {
            outage.repeated_bytes = 0;
        }
    }

    /// Why the card is in `waiting_quota`, if it is.
    pub fn cause(&self) -> Option<Cause> {
        let progress = &self.progress;
        let cause = progress.outage.as_ref().map(|outage| outage.cause);
        (self.state() == State::WaitingQuota).then(|| cause.unwrap_or(Cause::Quota))
    }

    /// When the owner is to be told, if that falls before the next try, which may yet succeed.
    pub(crate) fn outage_notice_due(&self, delivery: &DeliveryLimits) -> Option<Moment> {
        let (outage, pause) = (self.progress.outage.as_ref()?, self.progress.pause?);
        let due = match (outage.cause, outage.told) {
            (Cause::Login, told) if told != Some(Cause::Login) => outage.since?,
            (_, None) => outage.since? + delivery.outage_notice,
            _ => return None,
        };
        Some(due).filter(|due| pause.kind == PauseKind::Quota && *due <= pause.until)
    }

    /// Tells the owner of an outage when that is due, and forgets one that holds nothing up.
    pub fn advance_outage(&mut self, step: &mut Step) {
        if self.progress.turn.is_none() && !self.has_queued() {
            self.progress.outage = None;
        }
        let due = self.outage_notice_due(&step.limits.delivery);
        let is_due = due.is_some_and(|due| due <= step.now.steady);
        let Some(outage) = self.progress.outage.as_mut().filter(|_| is_due) else {
            return;
        };
        outage.told = Some(outage.cause);
        let advice = match outage.cause {
            Cause::Login => format!("Log in to {} again. ", self.setup.agent.name),
            _ => String::new(),
        };
        let text = format!(
            "{}. {advice}Stib keeps trying, and `stib send {} TEXT` tries at once. The last error: {}",
            outage.cause.words(),
            self.id,
            outage.reason
        );
        self.alert(NotificationKind::Outage, text, step);
    }
}
