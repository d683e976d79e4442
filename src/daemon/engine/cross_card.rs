//! Carrying one card's change over to the cards that watch it, lead it or are led by it.

use super::Engine;
use super::batch::CrossCardEffect;
use crate::model::ids::CardId;
use crate::model::time::Moment;
use crate::store::StoreError;

impl Engine {
    pub(super) fn apply_cross_card_effects(&mut self) -> Result<(), StoreError> {
        while let Some(effect) = self.batch.cross_card_effects.pop_front() {
            match effect {
                CrossCardEffect::Seen(watched) => self.tell_watchers(&watched)?,
                CrossCardEffect::ChargeLead(lead) => {
                    self.update_if_there(lead, |lead, step| {
                        lead.progress.wakes.count(step.now.steady)
                    })?;
                }
                CrossCardEffect::LeadOutOfWakes(lead, until) => {
                    self.update_if_there(lead, |lead, step| lead.alert_out_of_wakes(until, step))?;
                }
                CrossCardEffect::BudgetRenewed(lead) => {
                    for card in self.store.delegated_cards(lead)? {
                        self.refresh_card(card)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Until when a lead's budget is spent, with the wakes that it has yet to be charged.
    pub(super) fn lead_spent_until(&self, lead: CardId) -> Result<Option<Moment>, StoreError> {
        let Some(mut wakes) = self.store.card(lead)?.map(|lead| lead.card.progress.wakes) else {
            return Ok(None);
        };
        for effect in &self.batch.cross_card_effects {
            if matches!(effect, CrossCardEffect::ChargeLead(charged) if *charged == lead) {
                wakes.count(self.now.steady);
            }
        }
        Ok(wakes.spent_until(&self.limits.delivery, self.now.steady))
    }
}
