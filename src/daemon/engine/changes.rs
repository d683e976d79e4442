//! The one path by which a card changes: a rule, then all that follows from it, then the write.

use std::sync::Arc;

use super::consequences::Consequence;
use super::workers::Worker;
use super::{Engine, Fault, Output};
use crate::api::replies::ChangeKind;
use crate::api::workers::Down;
use crate::model::card::Card;
use crate::model::card::turns::Start;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::model::time::Moment;
use crate::store::StoreError;

/// A card as it is stored.
pub struct Loaded {
    pub card: Card,
    due: Option<Moment>,
}

impl Engine {
    pub(super) fn find(&self, id: CardId) -> Result<Option<Loaded>, StoreError> {
        Ok(self.store.card(id)?.map(|(card, due)| Loaded { card, due }))
    }

    pub(super) fn load(&self, id: CardId) -> Result<Loaded, StoreError> {
        self.find(id)?.ok_or(StoreError::Missing("card"))
    }

    /// Does what has come due for a card.
    pub(super) fn attend(&mut self, id: CardId) -> Result<(), StoreError> {
        self.update_if_there(id, |_, _| {})
    }

    pub(super) fn update<T>(
        &mut self,
        loaded: Loaded,
        rule: impl FnOnce(&mut Card, &mut Step) -> T,
    ) -> Result<(T, Card), StoreError> {
        self.try_update(loaded, |card, step| Ok(rule(card, step)))
    }

    pub(super) fn update_if_there(
        &mut self,
        id: CardId,
        rule: impl FnOnce(&mut Card, &mut Step),
    ) -> Result<(), StoreError> {
        self.find(id)?
            .map_or(Ok(()), |loaded| self.update(loaded, rule).map(drop))
    }

    /// As [`Self::update`], for a rule that may refuse.
    pub(super) fn apply<T>(
        &mut self,
        loaded: Loaded,
        rule: impl FnOnce(&mut Card, &mut Step) -> Result<T, Refusal>,
    ) -> Result<(T, Card), Fault> {
        self.try_update(loaded, |card, step| Ok(rule(card, step)?))
    }

    /// Applies `rule`, and returns its result and the card as it then is. If the rule refuses,
    /// nothing has changed.
    fn try_update<T, E: From<StoreError>>(
        &mut self,
        loaded: Loaded,
        rule: impl FnOnce(&mut Card, &mut Step) -> Result<T, E>,
    ) -> Result<(T, Card), E> {
        let (limits, mut ids) = (Arc::clone(&self.limits), self.ids.clone());
        let mut step = Step::new(self.now, &limits, &mut ids);
        let mut card = loaded.card.clone();
        let result = rule(&mut card, &mut step)?;
        self.follow_through(&mut card, &loaded, &mut step)?;
        let Step {
            effects,
            transcript,
            ..
        } = step;
        self.ids = ids;
        if !transcript.is_empty() {
            self.pending
                .transcripts
                .entry(card.id)
                .or_default()
                .extend(transcript);
        }
        effects
            .into_iter()
            .try_for_each(|effect| self.perform(&card, effect))?;
        self.save(&card, &loaded)?;
        Ok((result, card))
    }

    fn follow_through(
        &mut self,
        card: &mut Card,
        before: &Loaded,
        step: &mut Step,
    ) -> Result<(), StoreError> {
        let now = step.now.steady;
        card.attend_monitors(step);
        card.attend_watches(step);
        let abandoned = card.attend_background(step);
        if !abandoned.is_empty() {
            card.tell_abandoned(&abandoned, &self.store.project(card.project)?, step);
        }
        card.attend_outage(step);
        if std::mem::take(&mut step.turn_succeeded) {
            card.hand_off(&self.store.project(card.project)?, step);
        }
        self.store_changes(card.id, step)?;
        if !card.has_queued() {
            card.lift_pause();
        } else if let Some(lead) = card.lead {
            card.progress.wakes.lead_spent_until = self.lead_spent_until(lead)?;
        }
        let start = card.next_start(now, step.limits);
        card.progress.deferred_since.take_if(|_| start.is_none());

        // A follow-up may start the card again at once, and yet it has stopped.
        self.answer_waiters(card)?;
        if *card != before.card || before.due.is_some_and(|due| due <= now) {
            self.show_to_watchers(card)?;
        }
        match start {
            None => {}
            Some(_) if !self.has_place(card)? => {
                card.progress.deferred_since.get_or_insert(now);
            }
            Some(_) if card.needs_probe() => card.start_probe(step),
            Some(Start::Message) => card.start_message(step),
            Some(Start::FollowUp) => {
                card.start_follow_up(&self.store.oldest_events(card.id)?, step);
                tracing::info!(card = card.id.0, "card {}: sending a follow-up", card.id);
            }
        }
        if card.out_of_wakes(now, step.limits).is_some() && !card.progress.wakes.owner_told {
            card.progress.wakes.owner_told = self.shares_alert(card)?;
        }
        card.alert_if_out_of_wakes(step);
        card.attend_host(step);
        self.store_changes(card.id, step)
    }

    fn store_changes(&self, card: CardId, step: &mut Step) -> Result<(), StoreError> {
        step.changes
            .drain(..)
            .try_for_each(|change| self.store.apply(card, &change))
    }

    fn perform(&mut self, card: &Card, effect: Effect) -> Result<(), StoreError> {
        let consequences = &mut self.pending.consequences;
        match effect {
            Effect::StartHost(worker) => self.launch(Worker::host(card, worker)),
            Effect::Order(worker, order) => self.output(Output::Send(worker, Down::Order(order))),
            Effect::Dismiss(worker) => self.output(Output::Dismiss(worker)),
            Effect::Notify(people, occasion, text) => {
                self.queue_notifications(card, &people, occasion, text)?
            }
            Effect::ChargeLead(lead) => consequences.push_back(Consequence::ChargeLead(lead)),
            Effect::LeadOutOfWakes(lead, until) => {
                consequences.push_back(Consequence::LeadOutOfWakes(lead, until))
            }
            Effect::ActionsEnded(watch, end) => self.record_settled(card, &watch, end)?,
        }
        Ok(())
    }

    pub(super) fn launch(&mut self, worker: Worker) {
        self.output(Output::Launch(worker.label));
        self.workers.insert(worker);
    }

    fn save(&mut self, card: &Card, before: &Loaded) -> Result<(), StoreError> {
        let due = card.due(self.now.steady, &self.limits);
        if *card == before.card && due == before.due {
            return Ok(());
        }
        self.store.save_card(card, due, &before.card)?;
        self.pending.saved.insert(card.id);
        self.pending.place_freed |= before.card.holds_place() && !card.holds_place();
        self.note_terminal(card, Some(&before.card));
        if card.progress.wakes.is_fresh() && !before.card.progress.wakes.is_fresh() {
            self.pending
                .consequences
                .push_back(Consequence::BudgetRenewed(card.id));
        }
        self.announce(card, ChangeKind::Card);
        if card.state() != before.card.state() {
            self.announce(card, ChangeKind::State);
            tracing::info!(card = card.id.0, "card {}: {}", card.id, card.state());
        }
        self.reschedule(card, &before.card.monitors);
        Ok(())
    }
}
