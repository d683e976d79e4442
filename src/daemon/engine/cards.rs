//! The only path by which a card changes: apply a rule, advance the card, then save it.

use std::sync::Arc;

use super::Engine;
use super::batch::CrossCardEffect;
use super::calls::outcome::CallError;
use super::workers::Worker;
use crate::api::replies::ChangeKind;
use crate::api::workers::Down;
use crate::model::card::Card;
use crate::model::card::turns::Start;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::store::{StoreError, StoredCard};

impl Engine {
    /// Does the work that is due for a card, with no other change.
    pub(super) fn refresh_card(&mut self, id: CardId) -> Result<(), StoreError> {
        self.update_if_there(id, |_, _| {})
    }

    pub(super) fn refresh_cards(&mut self, cards: Vec<CardId>) -> Result<(), StoreError> {
        for card in cards {
            self.refresh_card(card)?;
            self.apply_cross_card_effects()?;
        }
        Ok(())
    }

    pub(super) fn update<T>(
        &mut self,
        stored: StoredCard,
        rule: impl FnOnce(&mut Card, &mut Step) -> T,
    ) -> Result<(T, Card), StoreError> {
        self.try_update(stored, |card, step| Ok(rule(card, step)))
    }

    pub(super) fn update_if_there(
        &mut self,
        id: CardId,
        rule: impl FnOnce(&mut Card, &mut Step),
    ) -> Result<(), StoreError> {
        self.store
            .card(id)?
            .map_or(Ok(()), |stored| self.update(stored, rule).map(drop))
    }

    /// As [`Self::update`], for a rule that may refuse.
    pub(super) fn apply<T>(
        &mut self,
        stored: StoredCard,
        rule: impl FnOnce(&mut Card, &mut Step) -> Result<T, Refusal>,
    ) -> Result<(T, Card), CallError> {
        self.try_update(stored, |card, step| Ok(rule(card, step)?))
    }

    /// Applies `rule`, and returns its result and the updated card. A refusal changes nothing.
    fn try_update<T, E: From<StoreError>>(
        &mut self,
        stored: StoredCard,
        rule: impl FnOnce(&mut Card, &mut Step) -> Result<T, E>,
    ) -> Result<(T, Card), E> {
        let (limits, mut ids) = (Arc::clone(&self.limits), self.ids.clone());
        let mut step = Step::new(self.now, &limits, &mut ids, self.machine.time_zones);
        let mut card = stored.card.clone();
        let result = rule(&mut card, &mut step)?;
        self.batch.call_changed_card = true;
        self.advance_card(&mut card, &stored, &mut step)?;
        let Step {
            effects,
            transcript,
            ..
        } = step;
        self.ids = ids;
        self.transcripts.add(card.id, transcript);
        effects
            .into_iter()
            .try_for_each(|effect| self.perform(&card, effect))?;
        self.save(&card, &stored)?;
        Ok((result, card))
    }

    /// Runs after every rule: handles deadlines, starts the next turn, and reconciles the host.
    fn advance_card(
        &mut self,
        card: &mut Card,
        before: &StoredCard,
        step: &mut Step,
    ) -> Result<(), StoreError> {
        let now = step.now.steady;
        card.advance_waits(step);
        let abandoned = card.abandon_overdue_background(step);
        if !abandoned.is_empty() {
            card.report_abandoned_work(&abandoned, &self.store.project(card.project)?, step);
        }
        card.advance_outage(step);
        if std::mem::take(&mut step.turn_succeeded) {
            card.hand_off(&self.store.project(card.project)?, step);
        }
        self.enforce_spending_limits(card, &before.card, step)?;
        self.store_changes(card.id, step)?;
        if !card.has_queued() {
            card.lift_pause();
        } else if let Some(lead) = card.lead {
            card.progress.wakes.lead_spent_until = self.lead_spent_until(lead)?;
        }
        let start = card.next_start(now, step.limits);
        card.progress.deferred_since.take_if(|_| start.is_none());

        // Report a stop now, since a follow-up may restart the card at once.
        self.answer_waiters(card)?;
        if *card != before.card || before.due.is_some_and(|due| due <= now) {
            self.queue_for_card_watches(card)?;
        }
        match start {
            None => {}
            Some(_) if !self.has_slot(card)? => {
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
            card.progress.wakes.owner_told = self.is_alert_covered_by_waker(card)?;
        }
        card.alert_if_out_of_wakes(step);
        card.reconcile_host(step);
        self.store_changes(card.id, step)
    }

    fn store_changes(&self, card: CardId, step: &mut Step) -> Result<(), StoreError> {
        step.changes
            .drain(..)
            .try_for_each(|change| self.store.apply(card, &change))
    }

    fn perform(&mut self, card: &Card, effect: Effect) -> Result<(), StoreError> {
        let outputs = &mut self.batch.outputs;
        let cross_card_effects = &mut self.batch.cross_card_effects;
        match effect {
            Effect::StartHost(worker) => self.workers.launch(Worker::host(card, worker), outputs),
            Effect::Order(worker, order) => outputs.send(worker, Down::Order(order)),
            Effect::Dismiss(worker) => outputs.dismiss([worker]),
            Effect::Notify(people, kind, text, reach) => {
                self.queue_notifications(card, &people, (kind, text, reach))?
            }
            Effect::ChargeLead(lead) => {
                cross_card_effects.push_back(CrossCardEffect::ChargeLead(lead))
            }
            Effect::LeadOutOfWakes(lead, until) => {
                cross_card_effects.push_back(CrossCardEffect::LeadOutOfWakes(lead, until))
            }
            Effect::WaitEnded(wait, end) => self.wait_ended(card, &wait, end)?,
        }
        Ok(())
    }

    fn save(&mut self, card: &Card, before: &StoredCard) -> Result<(), StoreError> {
        let due = card.due(self.now.steady, &self.limits);
        if *card == before.card && due == before.due {
            return Ok(());
        }
        self.store.save_card(card, due, &before.card)?;
        self.batch.saved.insert(card.id);
        self.batch.slot_freed |= before.card.holds_slot() && !card.holds_slot();
        self.terminals
            .track(card, Some(&before.card), &self.machine.boot);
        if card.progress.wakes.is_fresh() && !before.card.progress.wakes.is_fresh() {
            self.batch
                .cross_card_effects
                .push_back(CrossCardEffect::BudgetRenewed(card.id));
        }
        self.feed.announce(card, ChangeKind::Card);
        if card.state() != before.card.state() {
            self.feed.announce(card, ChangeKind::State);
            tracing::info!(card = card.id.0, "card {}: {}", card.id, card.state());
        }
        for wait in card.waits.iter() {
            // A wait needs its worker when it is new, and when back-pressure pauses or resumes it.
            let old = before.card.waits.get(wait.id);
            if old.is_none_or(|old| old.paused != wait.paused) {
                self.serve_wait(card, wait)?;
            }
        }
        if card.progress.messages_from_people != before.card.progress.messages_from_people {
            self.announce_message_from_person(card)?;
        }
        Ok(())
    }
}
