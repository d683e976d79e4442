//! How a card's changes reach the card watches and groups that wait for it.

use crate::daemon::engine::Engine;
use crate::daemon::engine::batch::CrossCardEffect;
use crate::model::card::Card;
use crate::model::ids::CardId;
use crate::model::wait::watched_card::WatchedCard;
use crate::store::StoreError;

impl Engine {
    pub(crate) fn queue_for_card_watches(&mut self, card: &Card) -> Result<(), StoreError> {
        if self.store.is_watched(card.id)? {
            let project = self.store.project(card.project)?;
            let watched = card.as_watched(&project, self.now.steady, &self.limits);
            self.batch
                .cross_card_effects
                .push_back(CrossCardEffect::WatchedCardChanged(Box::new(watched)));
        }
        Ok(())
    }

    /// Offers a new card to its lead's groups.
    pub(crate) fn add_to_groups(&mut self, lead: CardId, card: CardId) -> Result<(), StoreError> {
        let card = self.store.existing_card(card)?.card;
        let watched = card.as_watched(
            &self.store.project(card.project)?,
            self.now.steady,
            &self.limits,
        );
        self.update_if_there(lead, |lead, _| lead.waits.add_delegated(&watched))
    }

    /// Whether the owner already got an out-of-wakes alert for the card that woke this one. Cards
    /// that exhaust each other's budgets are one problem, and get one alert.
    pub(crate) fn is_alert_covered_by_waker(&self, card: &Card) -> Result<bool, StoreError> {
        let waker = card
            .progress
            .wakes
            .woken_by
            .map(|waker| self.store.card(waker));
        Ok(waker.transpose()?.flatten().is_some_and(|waker| {
            waker.card.owner == card.owner
                && waker.card.progress.wakes.owner_told
                && (waker.card.out_of_wakes(self.now.steady, &self.limits)).is_some()
        }))
    }

    /// Passes `target` to the watches on it, loading only the cards whose watch changes.
    pub(crate) fn update_card_watches(&mut self, target: &WatchedCard) -> Result<(), StoreError> {
        for (watcher, wait) in self.store.watches_on(target.card)? {
            let mut after = wait.clone();
            after.observe(target, self.now.steady);
            if after != wait {
                self.update(self.store.existing_card(watcher)?, |card, step| {
                    card.waits.observe(target, step.now.steady)
                })?;
            }
        }
        Ok(())
    }
}
