//! What follows from the end of a turn.

use std::time::Duration;

use super::agent::{Ending, EntryKind};
use super::card::{Card, Outcome, Parked};
use super::follow_up::{compose_fresh_start, compose_quota_resume};
use super::limits::DeliveryLimits;
use super::messages::{Message, Origin, Pause, PauseKind};
use super::notification::Occasion;
use super::step::Step;
use super::text::count;
use super::time::{DAY, Moment, format_time};

/// No plan's allowance takes longer to come back, so a later time is a mistake.
const LONGEST_QUOTA_PAUSE: Duration = DAY.saturating_mul(32);

/// Why a turn is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finish {
    Success,
    Failed(String),
    /// By a reboot or the like, which is not the agent's fault.
    CutShort(String),
    Stopped,
}

impl Card {
    /// A host says that a turn has ended: the one that Stib started if `is_ours`, else the agent's own.
    pub fn turn_ended(&mut self, is_ours: bool, ending: Ending, reply: String, step: &mut Step) {
        let progress = &mut self.progress;
        let was_fresh = std::mem::take(&mut progress.is_fresh_session);
        // In a person's terminal, what to do about either is the person's choice.
        let is_headless = progress.terminal.is_none();
        let finish = match progress.reported.ending.take().unwrap_or(ending) {
            Ending::Quota { reason, resets_at } if is_headless => {
                let (now, limits) = (step.now.steady, step.limits);
                let reset =
                    resets_at.map_or(now + limits.agents.quota_pause, |at| step.now.steady_at(at));
                let until = reset
                    .max(now + limits.delivery.retry_pause)
                    .min(now + LONGEST_QUOTA_PAUSE);
                let note = format!(
                    "the quota is spent ({reason}); going on at {}",
                    format_time(step.now.wall_at(until))
                );
                let carried_follow_up =
                    self.suspend_turn(is_ours, PauseKind::Quota, until, &note, step);
                self.progress.is_fresh_session = was_fresh;
                if !carried_follow_up {
                    let unfinished = is_ours.then_some(self.progress.last_message.as_str());
                    self.queue_first(compose_quota_resume(self.id, unfinished));
                }
                return;
            }
            // A session that is full from its start would be so each time.
            Ending::ContextFull(reason) if is_headless && !was_fresh => {
                // A turn that crossed with the agent's own goes down with the conversation too.
                let is_ours = self.progress.turn.is_some();
                let note =
                    format!("the context window is full ({reason}); going on in a fresh session");
                let carried_follow_up = self.suspend_turn(
                    is_ours,
                    PauseKind::FreshSession,
                    step.now.steady,
                    &note,
                    step,
                );
                self.forget_conversation(step);
                self.progress.is_fresh_session = true;
                return self.queue_first(compose_fresh_start(self, is_ours && !carried_follow_up));
            }
            Ending::Success => Finish::Success,
            Ending::Interrupted => {
                // The model has the follow-up, and the person does not want its turn again.
                let turn = self.progress.turn.as_ref();
                if is_ours && turn.is_some_and(|turn| turn.origin.is_none()) {
                    self.outbox.confirm_follow_up(step);
                }
                Finish::Stopped
            }
            Ending::Error(reason)
            | Ending::Quota { reason, .. }
            | Ending::Outage { reason, .. }
            | Ending::ConversationLost(reason)
            | Ending::ContextFull(reason) => Finish::Failed(reason),
        };
        self.progress.last_reply = reply;
        match is_ours {
            true => self.finish_turn(finish, step),
            false => self.note_outcome(&finish, step),
        }
    }

    /// Sets the turn aside, to go on at `until`. Returns whether it carried a follow-up.
    fn suspend_turn(
        &mut self,
        is_ours: bool,
        kind: PauseKind,
        until: Moment,
        note: &str,
        step: &mut Step,
    ) -> bool {
        step.transcribe(EntryKind::Note, note);
        self.progress.pause = Some(Pause { kind, until });
        let turn = self.progress.turn.take_if(|_| is_ours);
        let carried_follow_up = turn.is_some_and(|turn| turn.origin.is_none());
        if carried_follow_up {
            self.outbox.keep_follow_up(step.now.steady, note, step);
        }
        carried_follow_up
    }

    fn queue_first(&mut self, text: String) {
        let (origin, audience) = (Origin::Stib, self.progress.audience.clone());
        let messages = &mut self.progress.messages;
        messages.retain(|queued| queued.origin != origin);
        messages.push_front(Message {
            text,
            origin,
            audience,
        });
    }

    /// Ends the turn that Stib started, or else one that the agent started by itself.
    pub fn finish_turn(&mut self, finish: Finish, step: &mut Step) {
        let turn = self.progress.turn.take();
        if turn.is_some_and(|turn| turn.origin.is_none()) {
            // A follow-up that was cut short is sent again, so its run has not ended.
            match finish {
                Finish::CutShort(_) => self.set_outcome(&finish, step),
                _ => self.note_outcome(&finish, step),
            }
            return self.settle_follow_up(finish, step);
        }
        self.note_outcome(&finish, step);
    }

    fn note_outcome(&mut self, finish: &Finish, step: &mut Step) {
        self.set_outcome(finish, step);
        match finish {
            // Its person has just been told that it needs them.
            Finish::Success if self.progress.reported.waiting.is_some() => {}
            Finish::Success => {
                step.turn_succeeded = true;
                self.notify(Occasion::Success, self.progress.last_reply.clone(), step);
            }
            Finish::Failed(reason) => self.notify(Occasion::Error, reason.clone(), step),
            Finish::CutShort(reason) => {
                let text = format!(
                    "the turn was not finished: {reason}. To go on: stib send {} TEXT",
                    self.id
                );
                self.notify(Occasion::Error, text, step);
            }
            Finish::Stopped => {}
        }
    }

    fn set_outcome(&mut self, finish: &Finish, step: &mut Step) {
        let (outcome, note) = match finish {
            Finish::Success => (Outcome::Success, "success".into()),
            Finish::Stopped => (Outcome::Idle, "stopped".into()),
            Finish::Failed(reason) | Finish::CutShort(reason) => {
                (Outcome::Error(reason.clone()), format!("error: {reason}"))
            }
        };
        self.progress.outcome = outcome;
        self.progress.turns_ended += 1;
        step.transcribe(EntryKind::Note, format!("turn ended: {note}"));
    }

    fn settle_follow_up(&mut self, finish: Finish, step: &mut Step) {
        let (now, delivery) = (step.now.steady, &step.limits.delivery);
        match (finish, &mut self.outbox.follow_up) {
            (_, None) => {}
            (Finish::Success, _) => self.outbox.confirm_follow_up(step),
            (Finish::Stopped, _) => self
                .outbox
                .keep_follow_up(now, "its turn was stopped", step),
            (Finish::CutShort(reason), _) => self.outbox.keep_follow_up(now, &reason, step),
            (Finish::Failed(reason), Some(follow_up)) => {
                follow_up.failures += 1;
                let failures = follow_up.failures;
                self.outbox
                    .keep_follow_up(now + retry_pause(delivery, failures), &reason, step);
                // A person's message is already on its way to start the card again.
                if failures >= delivery.max_failures && !self.has_persons_message() {
                    self.progress.parked = Some(Parked::Failures);
                    let text = format!(
                        "parked after {}, with its events kept; `stib send {} TEXT` starts it \
                         again. The last error: {reason}",
                        count(failures, "failed follow-up turn"),
                        self.id
                    );
                    self.alert(Occasion::Parked, text, step);
                }
            }
        }
    }
}

/// The pause after so many failures in a row.
pub fn retry_pause(delivery: &DeliveryLimits, failures: usize) -> Duration {
    let doublings = failures.saturating_sub(1).min(20);
    delivery.retry_pause.saturating_mul(1 << doublings).min(DAY)
}
