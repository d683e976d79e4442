//! How a card's changes reach the card watches on it.

use crate::daemon::engine::Engine;
use crate::daemon::engine::batch::CrossCardEffect;
use crate::model::card::Card;
use crate::model::wait::watched_card::WatchedCard;
use crate::store::StoreError;

impl Engine {
    pub(crate) fn show_to_watchers(&mut self, card: &Card) -> Result<(), StoreError> {
        if self.store.is_watched(card.id)? {
            let watched = card.as_watched(
                &self.store.project(card.project)?,
                self.now.steady,
                &self.limits,
            );
            self.batch
                .cross_card_effects
                .push_back(CrossCardEffect::Seen(Box::new(watched)));
        }
        Ok(())
    }

    /// Cards that have worn each other out are one matter to their owner, who is told of the first.
    pub(crate) fn shares_alert(&self, card: &Card) -> Result<bool, StoreError> {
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

    /// Loads only those watchers to whom the watched is news.
    pub(crate) fn tell_watchers(&mut self, target: &WatchedCard) -> Result<(), StoreError> {
        for (watcher, wait) in self.store.watches_on(target.card)? {
            let before = wait.card_watch();
            let mut after = before.cloned();
            after
                .iter_mut()
                .for_each(|watch| watch.observe(target, self.now.steady));
            if after.as_ref() != before {
                self.update(self.store.existing_card(watcher)?, |card, step| {
                    card.waits.observe(target, step.now.steady)
                })?;
            }
        }
        Ok(())
    }
}
