//! How many agents may be at work at a time, and who is next.

use super::Engine;
use crate::model::card::Card;
use crate::model::ids::{CardId, Uid};
use crate::store::StoreError;

impl Engine {
    /// The owners of the cards that hold a place, but for `except`.
    fn slots_taken(&self, except: Option<CardId>) -> Result<Vec<Uid>, StoreError> {
        let waiting = self.held_calls.waiting_agents();
        let holders = self.store.cards_holding_slots()?.into_iter();
        let at_work = holders.filter(|(card, _)| Some(*card) != except && !waiting.contains(card));
        Ok(at_work.map(|(_, owner)| owner).collect())
    }

    fn is_slot_free(&self, taken: &[Uid], owner: Uid) -> bool {
        let own = taken.iter().filter(|holder| **holder == owner).count();
        taken.len() < self.limits.agents.total && own < self.limits.agents.concurrent
    }

    pub(super) fn has_slot(&mut self, card: &Card) -> Result<bool, StoreError> {
        Ok(self.has_room()
            && (card.holds_slot()
                || self.is_slot_free(&self.slots_taken(Some(card.id))?, card.owner)))
    }

    /// Gives freed places to the cards that have waited longest.
    pub(super) fn start_deferred(&mut self) -> Result<(), StoreError> {
        while std::mem::take(&mut self.batch.slot_freed) {
            let mut taken = self.slots_taken(None)?;
            for (card, owner) in self.store.deferred_cards()? {
                if self.is_slot_free(&taken, owner) {
                    self.refresh_card(card)?;
                    taken = self.slots_taken(None)?;
                }
            }
            self.apply_cross_card_effects()?;
        }
        Ok(())
    }
}
