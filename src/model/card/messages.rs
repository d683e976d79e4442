//! Messages that wait for a card's agent, and the times at which Stib holds them back.

use jiff::Timestamp;

use super::progress::message::{Message, Pause, PauseKind};
use super::progress::outage::Outage;
use super::turn_end::Finish;
use super::{Card, Parked};
use crate::model::agent::Origin;
use crate::model::delivery::wakes::Wakes;
use crate::model::limits::{MESSAGE_BYTES, QUEUED_MESSAGES};
use crate::model::refusal::Refusal;
use crate::model::step::Step;

pub fn check_message(text: &str) -> Result<(), Refusal> {
    if text.trim().is_empty() {
        return Err(Refusal::Invalid(
            "the message is empty. Give the text to send".into(),
        ));
    }
    Refusal::check_length("message", text, MESSAGE_BYTES)
}

impl Card {
    pub fn send(&mut self, mut message: Message, step: &mut Step) -> Result<(), Refusal> {
        check_message(&message.text)?;
        self.check_on_board()?;
        if let Some(draft) = self.take_draft() {
            message.text = format!("{draft}\n\n{}", message.text);
        }
        self.queue(message, step)
    }

    /// Takes the draft for queueing, requeues the held messages, and restores the start time.
    pub fn take_draft(&mut self) -> Option<String> {
        let progress = &mut self.progress;
        progress.pause = progress.draft_pause.take().or(progress.pause);
        progress.messages.append(&mut progress.held_messages);
        self.draft.take()
    }

    /// Clears the pause of a card with nothing queued. A future start keeps its time.
    pub fn lift_pause(&mut self) {
        let progress = &mut self.progress;
        let is_to_start = self.draft.is_some() || !progress.held_messages.is_empty();
        let lifted = progress.pause.take().filter(|_| is_to_start);
        progress.draft_pause = lifted.or(progress.draft_pause);
    }

    /// Queues a message. A person's message also clears whatever kept the card from being woken.
    pub(crate) fn queue(&mut self, message: Message, step: &mut Step) -> Result<(), Refusal> {
        let progress = &mut self.progress;
        if progress.messages.len() >= QUEUED_MESSAGES {
            return Err(Refusal::MessageLimit(QUEUED_MESSAGES));
        }
        if progress.parked == Some(Parked::Stopped)
            && progress.stopped_by_person
            && message.origin != Origin::Person
        {
            return Err(Refusal::CardParked(self.id));
        }
        let is_persons = message.origin == Origin::Person;
        // A person's message answers a script that is waiting for input, so it goes first.
        match progress.reported.waiting.take_if(|_| is_persons) {
            Some(_) => progress.messages.push_front(message),
            None => progress.messages.push_back(message),
        }
        // Past a limit only a person's message gets a turn, so no other may be ahead of it.
        if progress.parked.take() == Some(Parked::Limit) {
            let messages = progress.messages.make_contiguous();
            messages.sort_by_key(|message| message.origin != Origin::Person);
        }
        if is_persons {
            self.note_message_from_person(step);
        }
        Ok(())
    }

    /// Unparks the card and resets its wake budget, quota pause and failure counts.
    pub fn note_message_from_person(&mut self, step: &Step) {
        let progress = &mut self.progress;
        progress.parked = None;
        progress.wakes = Wakes::default();
        progress.messages_from_people += 1;
        // The person may have topped up the account or logged in again, so retry at once.
        progress.outage.iter_mut().for_each(Outage::restart_pauses);
        progress
            .pause
            .take_if(|pause| pause.kind == PauseKind::Quota);
        if let Some(follow_up) = &mut self.outbox.follow_up {
            follow_up.failures = 0;
            follow_up.retry_at = follow_up.retry_at.map(|_| step.now.steady);
        }
    }

    /// Ends the turn and parks the card.
    pub fn stop(&mut self, by_person: bool, step: &mut Step) {
        let progress = &self.progress;
        let by_person = by_person || (progress.parked.is_some() && progress.stopped_by_person);
        self.halt(step);
        self.progress.parked = Some(Parked::Stopped);
        self.progress.stopped_by_person = by_person;
    }

    /// Ends the turn, dismisses the host, and drops the queued messages.
    pub fn halt(&mut self, step: &mut Step) {
        for message in std::mem::take(&mut self.progress.messages) {
            let note = format!("not sent, as the card was stopped: {}", message.text);
            step.note(note);
        }
        if !self.state().is_stopped() {
            self.finish_turn(Finish::Stopped, step);
        }
        (self.progress.pause, self.progress.outage) = (None, None);
        self.progress.reported.waiting = None;
        self.dismiss_host(step);
    }

    /// Changes the time of a scheduled start.
    pub fn reschedule_start(&mut self, time: Timestamp, step: &Step) -> Result<(), Refusal> {
        let progress = &mut self.progress;
        match progress.pause.as_mut().or(progress.draft_pause.as_mut()) {
            Some(pause) => pause.until = Pause::start_at(time, step.now)?.until,
            None => {
                return Err(Refusal::NoStartToMove(self.id, self.state()));
            }
        }
        Ok(())
    }
}
