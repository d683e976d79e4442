//! Deciding when a card's next turn starts, and composing that turn.

use super::progress::Turn;
use super::progress::message::Pause;
use super::{Card, Parked, State};
use crate::model::agent::{EntryKind, Origin};
use crate::model::delivery::backoff::retry_pause;
use crate::model::delivery::event::Event;
use crate::model::delivery::follow_up::{self, Frame};
use crate::model::delivery::notification::{Audience, NotificationKind};
use crate::model::ids::CardId;
use crate::model::limits::{Limits, REPLY_BYTES, TASK_BYTES};
use crate::model::step::{Effect, Step};
use crate::model::text::cut;
use crate::model::time::{Moment, format_time};

/// The kind of turn that a card is ready to start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Message,
    FollowUp,
}

/// The reason why a card's next turn cannot start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Parked(Parked),
    Running,
    NeedsPerson,
    Paused(Pause),
    Collecting(Moment),
    Retrying(Moment),
    OutOfWakes(Moment),
    NoSlot,
}

impl Hold {
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::Collecting(until) | Self::Retrying(until) | Self::OutOfWakes(until) => {
                Some(until)
            }
            Self::Paused(pause) => Some(pause.until),
            Self::Parked(_) | Self::Running | Self::NeedsPerson | Self::NoSlot => None,
        }
    }
}

impl Card {
    /// Why no turn can start now, whether or not anything is queued.
    pub fn hold(&self, now: Moment, limits: &Limits) -> Option<Hold> {
        let progress = &self.progress;
        if let Some(parked) = progress.parked {
            return Some(Hold::Parked(parked));
        }
        match self.state() {
            State::Running => return Some(Hold::Running),
            state if state.needs_person() => return Some(Hold::NeedsPerson),
            _ => {}
        }
        let events = match &self.outbox.follow_up {
            _ if !progress.messages.is_empty() => None,
            Some(follow_up) => follow_up.retry_at.map(Hold::Retrying),
            None => self.outbox.collect_until.map(Hold::Collecting),
        };
        let budget = progress
            .wakes
            .spent_until(&limits.delivery, now)
            .filter(|_| !self.has_persons_message() && progress.outage.is_none());
        [
            progress.pause.map(Hold::Paused),
            events,
            budget.map(Hold::OutOfWakes),
        ]
        .into_iter()
        .flatten()
        .find(|hold| hold.until() > Some(now))
        .or(progress.deferred_since.map(|_| Hold::NoSlot))
    }

    pub fn has_persons_message(&self) -> bool {
        self.progress
            .messages
            .iter()
            .any(|message| message.origin == Origin::Person)
    }

    /// Whether a message or an event is waiting for a turn.
    pub fn has_queued(&self) -> bool {
        !self.progress.messages.is_empty() || !self.outbox.is_empty()
    }

    /// When the wake budget allows the next turn, if only the budget is delaying queued work.
    pub fn out_of_wakes(&self, now: Moment, limits: &Limits) -> Option<Moment> {
        match self.hold(now, limits) {
            Some(Hold::OutOfWakes(until)) if self.has_queued() => Some(until),
            _ => None,
        }
    }

    pub fn next_start(&self, now: Moment, limits: &Limits) -> Option<Start> {
        match self.hold(now, limits) {
            None | Some(Hold::NoSlot) if !self.progress.messages.is_empty() => Some(Start::Message),
            None | Some(Hold::NoSlot) if !self.outbox.is_empty() => Some(Start::FollowUp),
            _ => None,
        }
    }

    /// The card's next deadline.
    pub fn due(&self, now: Moment, limits: &Limits) -> Option<Moment> {
        let held = self.hold(now, limits).filter(|_| self.has_queued());
        let terminal = self.progress.terminal.as_ref();
        self.waits
            .due(limits)
            .into_iter()
            .chain(self.progress.ages.due(&limits.watches))
            .chain(terminal.and_then(|terminal| terminal.retry_at))
            .chain(self.outage_notice_due(&limits.delivery))
            .chain(held.and_then(Hold::until))
            .min()
    }

    pub fn start_message(&mut self, step: &mut Step) {
        let progress = &mut self.progress;
        let Some(message) = progress.messages.pop_front() else {
            return;
        };
        if message.origin != Origin::Stib {
            progress
                .task
                .get_or_insert_with(|| cut(message.text.clone(), TASK_BYTES));
            progress.last_message = cut(message.text.clone(), REPLY_BYTES);
        }
        step.transcribe_message(message.origin, message.text.clone());
        self.begin_turn(message.text, Some(message.origin), message.audience, step);
    }

    pub fn start_probe(&mut self, step: &mut Step) {
        step.transcribe_message(Origin::Stib, follow_up::PROBE.into());
        let audience = self.progress.audience.clone();
        self.begin_turn(follow_up::PROBE.into(), Some(Origin::Stib), audience, step);
        if let Some(turn) = &mut self.progress.turn {
            turn.is_probe = true;
        }
    }

    /// Starts a turn with a follow-up. `oldest` are the first of the card's stored events.
    pub fn start_follow_up(&mut self, oldest: &[Event], step: &mut Step) {
        let (id, repeat, events) = match &mut self.outbox.follow_up {
            Some(kept) => {
                kept.retry_at = None;
                (kept.id, true, &oldest[..kept.events().min(oldest.len())])
            }
            None => {
                let (id, events) = (step.ids.follow_up(), follow_up::fitting(oldest));
                self.outbox.begin_follow_up(id, events);
                (id, false, events)
            }
        };
        let frame = Frame {
            id,
            card: self.id,
            repeat,
            note: (self.outbox.follow_up.as_ref()).and_then(|sent| sent.note.clone()),
            armed: self.waits.summaries(),
            remaining: self.outbox.total().events - events.len(),
        };
        let text = follow_up::compose(&frame, events);
        step.transcribe(EntryKind::FollowUp, text.clone());
        let audiences = events.iter().map(|event| &event.audience);
        let audience = audiences.fold(Audience::default(), Audience::join);
        self.begin_turn(text, None, audience, step);
    }

    fn begin_turn(
        &mut self,
        text: String,
        origin: Option<Origin>,
        audience: Audience,
        step: &mut Step,
    ) {
        let unanswered = origin.map(|_| text.clone());
        // Stib's own messages already include the recap where it is needed.
        let has_recap = self.progress.needs_recap && origin != Some(Origin::Stib);
        let text = match has_recap {
            true => follow_up::with_recap(self, text),
            false => text,
        };
        let progress = &mut self.progress;
        if let Some(outage) = &mut progress.outage {
            // A retry during an outage does not count as a wake.
            outage.count_try(&text);
        } else if origin != Some(Origin::Person) {
            progress.wakes.count(step.now.steady);
            step.effects.extend(self.lead.map(Effect::ChargeLead));
        }
        progress.lacks_first_answer |= progress.last_turn == 0 && progress.conversation.is_none();
        progress.last_turn += 1;
        (progress.deferred_since, progress.pause) = (None, None);
        progress.reported.ending = None;
        progress.audience = audience;
        progress.turn = Some(Turn {
            number: progress.last_turn,
            origin,
            unanswered,
            is_probe: false,
            has_recap,
            text: Some(text),
        });
    }

    /// Notifies the owner, once, that queued work is delayed because the wake budget is spent.
    pub fn alert_if_out_of_wakes(&mut self, step: &mut Step) {
        let Some(until) = self.out_of_wakes(step.now.steady, step.limits) else {
            return;
        };
        match self.lead_out_of_wakes(until) {
            Some(lead) => step.effects.push(Effect::LeadOutOfWakes(lead, until)),
            None => self.alert_out_of_wakes(until, step),
        }
    }

    /// The card's lead, if it is the lead's budget that is spent until then.
    pub fn lead_out_of_wakes(&self, until: Moment) -> Option<CardId> {
        (self.lead).filter(|_| self.progress.wakes.lead_spent_until == Some(until))
    }

    pub fn alert_out_of_wakes(&mut self, until: Moment, step: &mut Step) {
        if !std::mem::replace(&mut self.progress.wakes.owner_told, true) {
            let until = format_time(step.now.wall_at(until));
            let text = format!(
                "out of wakes: events wait until {until}, or until `stib send {} TEXT`",
                self.id
            );
            self.alert(NotificationKind::OutOfWakes, text, step);
        }
    }

    /// Shortens timers that are too far ahead, as happens if the clock was set back while the
    /// daemon was not running.
    pub fn clamp_timers(&mut self, step: &Step) {
        let (now, delivery) = (step.now.steady, &step.limits.delivery);
        let clamp = |timer: &mut Option<Moment>, most| *timer = timer.map(|at| at.min(now + most));
        clamp(&mut self.outbox.collect_until, delivery.window);
        if let Some(follow_up) = &mut self.outbox.follow_up {
            let longest = retry_pause(delivery, follow_up.failures);
            clamp(&mut follow_up.retry_at, longest);
        }
        let progress = &mut self.progress;
        if let (Some(pause), Some(_)) = (&mut progress.pause, &progress.outage) {
            pause.until = pause.until.min(now + delivery.max_retry_pause);
        }
        self.waits.clamp_timers(now);
        self.progress.wakes.clamp(now);
    }
}
