//! Handling the end of a turn: success, failure, a spent quota, an outage or a lost conversation.

use std::time::Duration;

use jiff::Timestamp;

use super::progress::message::{Message, Pause, PauseKind};
use super::{Card, Outcome, Parked};
use crate::model::agent::{Cause, Ending, Origin};
use crate::model::delivery::backoff::retry_pause;
use crate::model::delivery::follow_up::{
    FreshStart, compose_fresh_start, compose_resume, with_recap,
};
use crate::model::delivery::notification::NotificationKind;
use crate::model::step::Step;
use crate::model::text::count;
use crate::model::time::{DAY, Moment, format_duration, format_time};

/// No plan's quota takes longer than this to reset, so a later reset time is a mistake.
const LONGEST_QUOTA_PAUSE: Duration = DAY.saturating_mul(32);

/// Why a turn is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finish {
    Success,
    Failed(String),
    /// Interrupted by a reboot or similar, through no fault of the agent.
    CutShort(String),
    Stopped,
}

impl Card {
    /// Handles the end of a turn that Stib started (`is_ours`) or that the agent started.
    pub fn turn_ended(&mut self, is_ours: bool, ending: Ending, reply: String, step: &mut Step) {
        let is_probe = is_ours && self.is_probing();
        let progress = &mut self.progress;
        let ending = progress.reported.ending.take().unwrap_or(ending);
        let was_missing = std::mem::take(&mut progress.is_conversation_missing);
        progress.lacks_first_answer &= ending != Ending::Success;
        progress.needs_recap &= ending != Ending::Success || is_probe;
        // In a person's terminal, whether to begin another conversation is the person's choice.
        let is_headless = progress.terminal.is_none();
        let finish = match ending {
            Ending::Quota { reason, resets_at } => {
                return self.wait_for_quota(is_ours, &reason, resets_at, step);
            }
            Ending::Outage { cause, reason } if !progress.lacks_first_answer => {
                match self.await_provider(is_ours, cause, &reason, step) {
                    Some(finish) => finish,
                    None => return,
                }
            }
            _ if is_probe => return self.end_probe(step),
            // If a fresh session is already full, another would be too, so that case fails below.
            Ending::ContextFull(reason) if is_headless && !progress.is_fresh_session => {
                return self.start_fresh_session(FreshStart::ContextFull, &reason, step);
            }
            Ending::ConversationLost(reason) if is_headless && progress.conversation.is_some() => {
                // Look once more first: a network home may not be mounted yet early in a boot.
                return match was_missing || progress.lacks_first_answer {
                    true => self.start_fresh_session(FreshStart::ConversationLost, &reason, step),
                    false => self.look_for_conversation_again(&reason, step),
                };
            }
            Ending::Success => Finish::Success,
            Ending::Interrupted => {
                // The model has read the follow-up, and the person does not want it repeated.
                let turn = self.progress.turn.as_ref();
                if is_ours && turn.is_some_and(|turn| turn.is_follow_up()) {
                    self.outbox.confirm_follow_up(step);
                }
                Finish::Stopped
            }
            Ending::Error(reason)
            | Ending::Outage { reason, .. }
            | Ending::ConversationLost(reason)
            | Ending::ContextFull(reason) => Finish::Failed(reason),
        };
        let progress = &mut self.progress;
        (progress.is_fresh_session, progress.last_reply) = (false, reply);
        match is_ours {
            true => self.finish_turn(finish, step),
            false => self.note_outcome(&finish, step),
        }
    }

    fn wait_for_quota(
        &mut self,
        is_ours: bool,
        reason: &str,
        resets_at: Option<Timestamp>,
        step: &mut Step,
    ) {
        let (now, limits) = (step.now.steady, step.limits);
        let until = resets_at
            .map_or(now + limits.agents.quota_pause, |at| step.now.steady_at(at))
            .max(now + limits.delivery.retry_pause)
            .min(now + LONGEST_QUOTA_PAUSE);
        let note = format!(
            "the quota is spent ({reason}); going on at {}",
            format_time(step.now.wall_at(until))
        );
        match resets_at {
            Some(_) => self.progress.outage = None,
            None => _ = self.note_outage(Cause::Quota, reason, now),
        }
        self.resume_later(is_ours, Cause::Quota, until, &note, step);
    }

    /// Suspends the turn until the next attempt. Returns how the turn ends if no attempt is left.
    pub(crate) fn await_provider(
        &mut self,
        is_ours: bool,
        cause: Cause,
        reason: &str,
        step: &mut Step,
    ) -> Option<Finish> {
        let (now, delivery) = (step.now.steady, &step.limits.delivery);
        let Some(pause) = self.note_outage(cause, reason, now).next_pause(delivery) else {
            // A failed probe does not park the card: the real turn gets one last attempt.
            if is_ours && self.is_probing() {
                self.end_probe(step);
                return None;
            }
            // Use up the follow-up's retries, or the next would begin another outage.
            if let Some(follow_up) = &mut self.outbox.follow_up {
                follow_up.failures = follow_up.failures.max(delivery.max_failures - 1);
            }
            let limit = format_duration(delivery.outage_limit);
            let words = cause.words();
            return Some(Finish::Failed(format!(
                "{words}, and {limit} of trying have not helped: {reason}"
            )));
        };
        let until = now + pause;
        let note = format!(
            "{} ({reason}); trying again at {}",
            cause.words(),
            format_time(step.now.wall_at(until))
        );
        self.resume_later(is_ours, cause, until, &note, step);
        None
    }

    fn resume_later(
        &mut self,
        is_ours: bool,
        cause: Cause,
        until: Moment,
        note: &str,
        step: &mut Step,
    ) {
        let turn = self.progress.turn.as_ref().filter(|_| is_ours);
        // A fresh session that has had no answer may not have kept its briefing.
        let briefing = turn
            .filter(|turn| self.progress.is_fresh_session && turn.origin == Some(Origin::Stib))
            .and_then(|turn| turn.unanswered.clone());
        // After a probe, the real message is still queued.
        let is_probe = is_ours && self.is_probing();
        if !self.suspend_turn(is_ours, PauseKind::Quota, until, note, step) && !is_probe {
            let unfinished = is_ours.then_some(self.progress.last_message.as_str());
            let resume = || with_recap(self, compose_resume(self.id, cause, unfinished));
            self.queue_first(briefing.unwrap_or_else(resume));
        }
    }

    fn look_for_conversation_again(&mut self, reason: &str, step: &mut Step) {
        let until = step.now.steady + step.limits.delivery.retry_pause;
        let note = format!(
            "{reason}; looking for it again at {}",
            format_time(step.now.wall_at(until))
        );
        let progress = &mut self.progress;
        progress.is_conversation_missing = true;
        if let Some(turn) = &mut progress.turn
            && let (Some(origin), Some(text)) = (turn.origin, turn.unanswered.take())
        {
            let audience = progress.audience.clone();
            progress
                .messages
                .push_front(Message::new(text, origin, audience));
        }
        self.suspend_turn(true, PauseKind::FreshSession, until, &note, step);
        self.dismiss_host(step);
    }

    /// Continues in a new conversation, which starts with a recap of the old one.
    fn start_fresh_session(&mut self, why: FreshStart, reason: &str, step: &mut Step) {
        let note = match why {
            FreshStart::ContextFull => format!("the context window is full ({reason})"),
            FreshStart::ConversationLost => format!("{reason}, so it starts without its history"),
        };
        let note = format!("{note}; going on in a fresh session");
        // Stib's turn is lost with the conversation, even if the agent's own turn failed.
        let unfinished = self.progress.turn.as_ref().and_then(|turn| {
            let is_unread =
                why == FreshStart::ConversationLost && turn.origin != Some(Origin::Stib);
            let whole = turn.unanswered.clone().filter(|_| is_unread);
            turn.origin
                .map(|_| whole.unwrap_or_else(|| self.progress.last_message.clone()))
        });
        self.suspend_turn(true, PauseKind::FreshSession, step.now.steady, &note, step);
        self.forget_conversation(step);
        (self.progress.is_fresh_session, self.progress.needs_recap) = (true, true);
        self.queue_first(compose_fresh_start(self, why, unfinished.as_deref()));
    }

    /// Suspends the turn until `until`. Returns whether it carried a follow-up.
    fn suspend_turn(
        &mut self,
        is_ours: bool,
        kind: PauseKind,
        until: Moment,
        note: &str,
        step: &mut Step,
    ) -> bool {
        step.note(note);
        self.progress.pause = Some(Pause { kind, until });
        self.progress.is_typed_turn = false;
        let turn = self.progress.turn.take_if(|_| is_ours);
        let carried_follow_up = turn.is_some_and(|turn| turn.is_follow_up());
        if carried_follow_up {
            self.outbox.keep_follow_up(step.now.steady, note, step);
        }
        carried_follow_up
    }

    fn queue_first(&mut self, text: String) {
        let (origin, audience) = (Origin::Stib, self.progress.audience.clone());
        let messages = &mut self.progress.messages;
        messages.retain(|queued| queued.origin != origin);
        messages.push_front(Message::new(text, origin, audience));
    }

    /// Ends the turn that Stib started, or else one that the agent started by itself.
    pub fn finish_turn(&mut self, finish: Finish, step: &mut Step) {
        let turn = self.progress.turn.take();
        self.progress.is_typed_turn &= turn.is_none();
        if turn.is_some_and(|turn| turn.is_follow_up()) {
            // An interrupted follow-up is sent again, so nobody is notified yet.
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
            // The person has just been notified that the script needs an answer.
            Finish::Success if self.progress.reported.waiting.is_some() => {}
            Finish::Success => {
                step.turn_succeeded = true;
                self.notify(
                    NotificationKind::Success,
                    self.progress.last_reply.clone(),
                    step,
                );
            }
            Finish::Failed(reason) => self.notify(NotificationKind::Error, reason.clone(), step),
            Finish::CutShort(reason) => {
                let text = format!(
                    "the turn was not finished: {reason}. To go on: stib send {} TEXT",
                    self.id
                );
                self.notify(NotificationKind::Error, text, step);
            }
            Finish::Stopped => {}
        }
        self.progress.is_typed_turn = false;
    }

    fn set_outcome(&mut self, finish: &Finish, step: &mut Step) {
        let (outcome, note) = match finish {
            Finish::Success => (Outcome::Success, "success".into()),
            Finish::Stopped => (Outcome::Idle, "stopped".into()),
            Finish::Failed(reason) | Finish::CutShort(reason) => {
                (Outcome::Error(reason.clone()), format!("error: {reason}"))
            }
        };
        let progress = &mut self.progress;
        progress.outcome = outcome;
        if *finish == Finish::Success {
            // A success shows that the model is available, even in a turn that the agent started.
            progress
                .pause
                .take_if(|pause| pause.kind == PauseKind::Quota);
        }
        if progress.pause.is_none() {
            progress.outage = None;
        }
        progress.turns_ended += 1;
        progress.ended_at = Some(step.now.wall);
        step.note(format!("turn ended: {note}"));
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
                // Do not park the card if a person's message is about to restart it.
                if failures >= delivery.max_failures && !self.has_persons_message() {
                    self.progress.parked = Some(Parked::Failures);
                    let text = format!(
                        "parked after {}, with its events kept; `stib send {} TEXT` starts it \
                         again. The last error: {reason}",
                        count(failures, "failed follow-up turn"),
                        self.id
                    );
                    self.alert(NotificationKind::Parked, text, step);
                }
            }
        }
    }
}
