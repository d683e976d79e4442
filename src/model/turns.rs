//! When a card's agent is given a turn, with what, and what follows from the turn's end.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::agent::EntryKind;
use super::card::{Card, Outcome, Parked, State};
use super::follow_up::{self, Frame};
use super::limits::{DeliveryLimits, Limits, MESSAGE_BYTES, QUEUED_MESSAGES};
use super::outbox::Event;
use super::refusal::Refusal;
use super::step::Step;
use super::text::count;
use super::time::{DAY, Moment, format_time};
use super::wakes::Wakes;

/// A turn that Stib has started and that has not ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub number: u64,
    pub carries_follow_up: bool,
    /// Kept until the host says that it has it.
    pub text: Option<String>,
}

/// What a card is ready to start.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Message,
    FollowUp,
}

/// What keeps a card's events from going out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Parked(Parked),
    Running,
    NeedsPerson,
    Collecting(Moment),
    Retrying(Moment),
    OutOfWakes(Moment),
    NoPlace,
}

impl Hold {
    pub fn until(self) -> Option<Moment> {
        match self {
            Self::Collecting(until) | Self::Retrying(until) | Self::OutOfWakes(until) => {
                Some(until)
            }
            Self::Parked(_) | Self::Running | Self::NeedsPerson | Self::NoPlace => None,
        }
    }
}

/// Why a turn is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finish {
    Success,
    Failed(String),
    /// By a reboot or the like, which is not the agent's fault.
    CutShort(String),
    Stopped,
}

pub fn check_message(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::Invalid(
            "the message is empty. Give the text to send".into(),
        ));
    }
    Refusal::unless_within("message", text, MESSAGE_BYTES)
}

impl Card {
    /// Queues a person's message, which also lifts all that kept the card from being woken.
    pub fn send(&mut self, text: String, step: &mut Step) -> Result<(), Refusal> {
        check_message(&text)?;
        let progress = &mut self.progress;
        if progress.messages.len() >= QUEUED_MESSAGES {
            return Err(Refusal::MessageLimit(QUEUED_MESSAGES));
        }
        progress.messages.push_back(text);
        progress.parked = None;
        progress.wakes = Wakes::default();
        if let Some(follow_up) = &mut self.outbox.follow_up {
            follow_up.failures = 0;
            follow_up.retry_at = follow_up.retry_at.map(|_| step.now.steady);
        }
        Ok(())
    }

    /// Ends the turn and parks the card.
    pub fn stop(&mut self, step: &mut Step) {
        for message in std::mem::take(&mut self.progress.messages) {
            step.transcribe(
                EntryKind::Note,
                format!("not sent, as the card was stopped: {message}"),
            );
        }
        if !self.state().is_stopped() {
            self.finish_turn(Finish::Stopped, step);
        }
        self.progress.parked = Some(Parked::Stopped);
        self.dismiss_host(step);
    }

    /// What keeps events from going out now, whether or not any are queued.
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
        let timer = match &self.outbox.follow_up {
            Some(follow_up) => follow_up.retry_at.map(Hold::Retrying),
            None => self.outbox.collect_until.map(Hold::Collecting),
        };
        timer
            .filter(|hold| hold.until() > Some(now))
            .or_else(|| {
                progress
                    .wakes
                    .spent_until(&limits.delivery, now)
                    .map(Hold::OutOfWakes)
            })
            .or_else(|| progress.deferred_since.map(|_| Hold::NoPlace))
    }

    pub fn next_start(&self, now: Moment, limits: &Limits) -> Option<Start> {
        match self.hold(now, limits) {
            Some(Hold::Running | Hold::NeedsPerson) => None,
            _ if !self.progress.messages.is_empty() => Some(Start::Message),
            None | Some(Hold::NoPlace) if !self.outbox.is_empty() => Some(Start::FollowUp),
            _ => None,
        }
    }

    /// When this card must be looked at again, if nothing else happens to it.
    pub fn due(&self, now: Moment, limits: &Limits) -> Option<Moment> {
        let held = self.hold(now, limits).filter(|_| !self.outbox.is_empty());
        let expiries = self.monitors.iter().filter_map(|monitor| monitor.expires);
        expiries.chain(held.and_then(Hold::until)).min()
    }

    pub fn start_message(&mut self, step: &mut Step) {
        if let Some(text) = self.progress.messages.pop_front() {
            step.transcribe(EntryKind::Message, text.clone());
            self.begin_turn(text, false);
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
            armed: self
                .monitors
                .iter()
                .map(|monitor| monitor.summary())
                .collect(),
            remaining: self.outbox.total().events - events.len(),
        };
        let text = follow_up::compose(&frame, events);
        step.transcribe(EntryKind::FollowUp, text.clone());
        self.progress.wakes.count(step.now.steady);
        self.begin_turn(text, true);
    }

    fn begin_turn(&mut self, text: String, carries_follow_up: bool) {
        let progress = &mut self.progress;
        progress.last_turn += 1;
        progress.deferred_since = None;
        progress.turn = Some(Turn {
            number: progress.last_turn,
            carries_follow_up,
            text: Some(text),
        });
    }

    /// Ends the turn that Stib started, or else one that the agent started by itself.
    pub fn finish_turn(&mut self, finish: Finish, step: &mut Step) {
        let turn = self.progress.turn.take();
        self.note_outcome(&finish, step);
        if turn.is_some_and(|turn| turn.carries_follow_up) {
            self.settle_follow_up(finish, step);
        } else if let Finish::CutShort(reason) = finish {
            step.alert(format!(
                "the turn was not finished: {reason}. Send a message to go on"
            ));
        }
    }

    pub fn note_outcome(&mut self, finish: &Finish, step: &mut Step) {
        let (outcome, note) = match finish {
            Finish::Success => (Outcome::Success, "success".into()),
            Finish::Stopped => (Outcome::Idle, "stopped".into()),
            Finish::Failed(reason) | Finish::CutShort(reason) => {
                (Outcome::Error(reason.clone()), format!("error: {reason}"))
            }
        };
        self.progress.outcome = outcome;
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
                if failures >= delivery.max_failures && self.progress.messages.is_empty() {
                    self.progress.parked = Some(Parked::Failures);
                    step.alert(format!(
                        "parked after {}, with its events kept; `stib send {} TEXT` starts it \
                         again. The last error: {reason}",
                        count(failures, "failed follow-up turn"),
                        self.id
                    ));
                }
            }
        }
    }

    /// Tells the owner, once, that events wait because the card has been woken too often.
    pub fn alert_if_out_of_wakes(&mut self, step: &mut Step) {
        if let Some(Hold::OutOfWakes(until)) = self.hold(step.now.steady, step.limits)
            && !self.outbox.is_empty()
            && !std::mem::replace(&mut self.progress.wakes.owner_told, true)
        {
            step.alert(format!(
                "out of wakes: events wait until {}, or until `stib send {} TEXT`",
                format_time(step.now.wall_at(until)),
                self.id
            ));
        }
    }

    /// Pulls in timers that lie too far ahead, as they do if the clock was set back while the
    /// daemon was not running.
    pub fn clamp_timers(&mut self, step: &Step) {
        let (now, delivery) = (step.now.steady, &step.limits.delivery);
        let clamp = |timer: &mut Option<Moment>, most| *timer = timer.map(|at| at.min(now + most));
        clamp(&mut self.outbox.collect_until, delivery.window);
        if let Some(follow_up) = &mut self.outbox.follow_up {
            clamp(
                &mut follow_up.retry_at,
                retry_pause(delivery, follow_up.failures),
            );
        }
        self.progress.wakes.clamp(now);
    }
}

fn retry_pause(delivery: &DeliveryLimits, failures: usize) -> Duration {
    let doublings = failures.saturating_sub(1).min(20);
    delivery.retry_pause.saturating_mul(1 << doublings).min(DAY)
}
