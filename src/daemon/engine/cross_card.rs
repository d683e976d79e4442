//! Applying one card's change to the cards that watch it, lead it or are led by it.

use super::Engine;
use super::batch::CrossCardEffect;
use crate::model::ids::CardId;
use crate::model::time::Moment;
use crate::store::StoreError;

impl Engine {
    pub(super) fn apply_cross_card_effects(&mut self) -> Result<(), StoreError> {
        while let Some(effect) = self.batch.cross_card_effects.pop_front() {
            match effect {
                CrossCardEffect::WatchedCardChanged(watched) => {
                    self.update_card_watches(&watched)?
                }
                CrossCardEffect::ChargeLead(lead) => {
                    self.update_if_there(lead, |lead, step| {
                        lead.progress.wakes.count(step.now.steady)
                    })?;
                }
                CrossCardEffect::LeadOutOfWakes(lead, until) => {
                    self.update_if_there(lead, |lead, step| lead.alert_out_of_wakes(until, step))?;
                }
                CrossCardEffect::UsageChanged { lead, old, new } => {
                    self.update_if_there(lead, |lead, _| lead.count_delegated_usage(old, new))?;
                }
                CrossCardEffect::LimitsChanged(lead) => {
                    for card in self
                        .store
                        .cards_started_by(lead, self.limits.people.cards)?
                    {
                        self.refresh_card(card)?;
                    }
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

    /// Until when a lead's wake budget is spent, counting the charges that are still queued.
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
