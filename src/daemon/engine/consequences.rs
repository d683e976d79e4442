//! What one card's change means for other cards. It is queued, and drawn once that card is written,
//! so that no card is ever loaded twice at a time.

use super::Engine;
use crate::model::ids::CardId;
use crate::model::time::Moment;
use crate::model::wait::watched_card::Sighting;
use crate::store::StoreError;

#[derive(Debug)]
pub enum Consequence {
    Seen(Box<Sighting>),
    ChargeLead(CardId),
    LeadOutOfWakes(CardId, Moment),
    /// A person has written to this card, so those that it leads may be woken again too.
    BudgetRenewed(CardId),
}

impl Engine {
    pub(super) fn draw_consequences(&mut self) -> Result<(), StoreError> {
        while let Some(consequence) = self.pending.consequences.pop_front() {
            match consequence {
                Consequence::Seen(sighting) => self.tell_watchers(&sighting)?,
                Consequence::ChargeLead(lead) => {
                    self.update_if_there(lead, |lead, step| {
                        lead.progress.wakes.count(step.now.steady)
                    })?;
                }
                Consequence::LeadOutOfWakes(lead, until) => {
                    self.update_if_there(lead, |lead, step| lead.alert_out_of_wakes(until, step))?;
                }
                Consequence::BudgetRenewed(lead) => {
                    for card in self.store.delegated_cards(lead)? {
                        self.attend(card)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Until when a lead's budget is spent, with the wakes that it has yet to be charged.
    pub(super) fn lead_spent_until(&self, lead: CardId) -> Result<Option<Moment>, StoreError> {
        let Some(mut wakes) = self.find(lead)?.map(|lead| lead.card.progress.wakes) else {
            return Ok(None);
        };
        for consequence in &self.pending.consequences {
            if matches!(consequence, Consequence::ChargeLead(charged) if *charged == lead) {
                wakes.count(self.now.steady);
            }
        }
        Ok(wakes.spent_until(&self.limits.delivery, self.now.steady))
    }
}
