//! The one path by which a card changes: a rule, then all that follows from it, then the write.

use std::sync::Arc;

use super::callers::Worker;
use super::{Engine, Output};
use crate::api::workers::Down;
use crate::model::card::Card;
use crate::model::ids::{CardId, Uid};
use crate::model::step::{Effect, Step};
use crate::model::time::Moment;
use crate::model::turns::Start;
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
        self.update(self.load(id)?, |_, _| {}).map(drop)
    }

    pub(super) fn update<T>(
        &mut self,
        loaded: Loaded,
        rule: impl FnOnce(&mut Card, &mut Step) -> T,
    ) -> Result<(T, Card), StoreError> {
        self.try_update(loaded, |card, step| Ok(rule(card, step)))
    }

    /// Applies `rule`, and returns its result and the card as it then is. If the rule refuses,
    /// nothing has changed.
    pub(super) fn try_update<T, E: From<StoreError>>(
        &mut self,
        loaded: Loaded,
        rule: impl FnOnce(&mut Card, &mut Step) -> Result<T, E>,
    ) -> Result<(T, Card), E> {
        let (limits, mut ids) = (Arc::clone(&self.limits), self.ids.clone());
        let mut step = Step::new(self.now, &limits, &mut ids);
        let mut card = loaded.card.clone();
        let result = rule(&mut card, &mut step)?;
        self.follow_through(&mut card, &mut step)?;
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
            .for_each(|effect| self.perform(&card, effect));
        self.save(&card, &loaded)?;
        Ok((result, card))
    }

    fn follow_through(&mut self, card: &mut Card, step: &mut Step) -> Result<(), StoreError> {
        card.attend_monitors(step);
        self.store_changes(card.id, step)?;
        // A follow-up may start the card again at once, and yet it has stopped.
        self.answer_waiters(card)?;
        match card.next_start(step.now.steady, step.limits) {
            None => card.progress.deferred_since = None,
            Some(_) if !self.has_place(card)? => {
                card.progress.deferred_since.get_or_insert(step.now.steady);
            }
            Some(Start::Message) => card.start_message(step),
            Some(Start::FollowUp) => {
                card.start_follow_up(&self.store.oldest_events(card.id)?, step);
                tracing::info!(card = card.id.0, "card {}: sending a follow-up", card.id);
            }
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

    fn perform(&mut self, card: &Card, effect: Effect) {
        match effect {
            Effect::StartHost(worker) => self.launch(Worker::host(card, worker)),
            Effect::Order(worker, order) => self.output(Output::Send(worker, Down::Order(order))),
            Effect::Dismiss(worker) => self.output(Output::Dismiss(worker)),
            Effect::Alert(text) => tracing::warn!(card = card.id.0, "card {}: {text}", card.id),
        }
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
        self.store.save_card(card, due, &before.card.monitors)?;
        self.pending.saved.insert(card.id);
        self.pending.place_freed |= before.card.holds_place() && !card.holds_place();
        if card.state() != before.card.state() {
            tracing::info!(card = card.id.0, "card {}: {}", card.id, card.state());
        }
        self.reschedule(card, &before.card.monitors);
        Ok(())
    }

    /// The owners of the cards that hold a place, but for `except`.
    fn places_taken(&self, except: Option<CardId>) -> Result<Vec<Uid>, StoreError> {
        let waiting = self.waiters.waiting_agents();
        let holders = self.store.cards_holding_places()?.into_iter();
        let at_work = holders.filter(|(card, _)| Some(*card) != except && !waiting.contains(card));
        Ok(at_work.map(|(_, owner)| owner).collect())
    }

    fn is_place_free(&self, taken: &[Uid], owner: Uid) -> bool {
        let own = taken.iter().filter(|holder| **holder == owner).count();
        taken.len() < self.limits.agents.total && own < self.limits.agents.concurrent
    }

    fn has_place(&mut self, card: &Card) -> Result<bool, StoreError> {
        Ok(self.has_room()
            && (card.holds_place()
                || self.is_place_free(&self.places_taken(Some(card.id))?, card.owner)))
    }

    /// Gives freed places to the cards that have waited longest.
    pub(super) fn start_deferred(&mut self) -> Result<(), StoreError> {
        if !std::mem::take(&mut self.pending.place_freed) {
            return Ok(());
        }
        let mut taken = self.places_taken(None)?;
        for (card, owner) in self.store.deferred_cards()? {
            if self.is_place_free(&taken, owner) {
                self.attend(card)?;
                taken = self.places_taken(None)?;
            }
        }
        Ok(())
    }
}
