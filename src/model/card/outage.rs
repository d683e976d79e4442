//! Waiting out a model's provider that is overloaded or unreachable, or that refuses the login.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::messages::{Pause, PauseKind};
use super::turn_end::doubled;
use super::{Card, State};
use crate::model::agent::Cause;
use crate::model::delivery::notification::Occasion;
use crate::model::limits::{DeliveryLimits, LABEL_CHARS};
use crate::model::step::Step;
use crate::model::text::shorten;
use crate::model::time::Moment;

/// Each try stays in the agent's conversation. Once the tries have added this much, further ones are
/// short probes, or three days of them would fill its context window.
const REPEATED_BYTES: usize = 16 * 1024;

/// Lasts from a turn's first such failure until a try ends in another way. A spent quota with no
/// known reset is one too, since it may be a balance that only a person can top up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub cause: Cause,
    pub reason: String,
    /// Since when the model has not answered. `None` once it has, in the try that is under way.
    since: Option<Moment>,
    failures: usize,
    /// The sum of the pauses since then. Unlike the clock, it is not used up by a suspend.
    waited: Duration,
    /// The text of the tries since the last probe that got through.
    repeated_bytes: usize,
    /// The cause of which the owner was told.
    told: Option<Cause>,
}

/// The pause after so many tries in an outage.
pub fn pause_after(delivery: &DeliveryLimits, failures: usize) -> Duration {
    // With no pause at all, tries that the budget of wakes does not count would never rest.
    let first = delivery.retry_pause.max(Duration::from_millis(1));
    doubled(first, failures).min(delivery.max_retry_pause)
}

impl Cause {
    pub fn words(self) -> &'static str {
        match self {
            Self::Quota => "the agent's quota is spent",
            Self::Overloaded => "the model's provider is overloaded",
            Self::Unreachable => "the model's provider cannot be reached",
            Self::Login => "the agent's login has expired or is refused",
        }
    }
}

impl Outage {
    /// The pause before the next try. `None` once it has lasted too long.
    pub(crate) fn next_pause(&mut self, delivery: &DeliveryLimits) -> Option<Duration> {
        if self.waited >= delivery.outage_limit {
            return None;
        }
        self.failures += 1;
        let pause = pause_after(delivery, self.failures);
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

    pub(crate) fn count_try(&mut self, text: &str) {
        self.repeated_bytes += text.len();
    }
}

impl Card {
    /// Notes a failed try.
    pub(crate) fn note_outage(&mut self, cause: Cause, reason: &str, now: Moment) -> &mut Outage {
        let outage = self.progress.outage.get_or_insert(Outage {
            cause,
            reason: String::new(),
            since: None,
            failures: 0,
            waited: Duration::ZERO,
            repeated_bytes: 0,
            told: None,
        });
        (outage.cause, outage.reason) = (cause, shorten(reason, LABEL_CHARS));
        outage.since.get_or_insert(now);
        outage
    }

    /// Whether the next try is to be a probe. An agent with no conversation keeps no tries.
    pub fn needs_probe(&self) -> bool {
        let outage = self.progress.outage.as_ref();
        self.progress.conversation.is_some()
            && outage.is_some_and(|outage| outage.repeated_bytes >= REPEATED_BYTES)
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
    pub fn attend_outage(&mut self, step: &mut Step) {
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
        self.alert(Occasion::Outage, text, step);
    }
}
