//! Parking the cards that have used more than their own limits or their leads' allow.

use super::Engine;
use super::batch::CrossCardEffect;
use crate::model::card::{Card, Parked};
use crate::model::delivery::notification::NotificationKind;
use crate::model::step::Step;
use crate::store::StoreError;

impl Engine {
    /// Runs after each rule that has changed `before` into `card`, and before the next turn can start.
    pub(super) fn enforce_spending_limits(
        &mut self,
        card: &mut Card,
        before: &Card,
        step: &mut Step,
    ) -> Result<(), StoreError> {
        self.queue_spending_effects(card, before);
        let has_turn_ended = card.progress.turns_ended > before.progress.turns_ended;
        if has_turn_ended && before.progress.turns_ended == 0 {
            card.warn_of_unenforceable_limit(step);
        }
        let is_at_limit = card.progress.parked == Some(Parked::Limit);
        let is_parked_otherwise = card.progress.parked.is_some() && !is_at_limit;
        // A message that a person writes to a card between its turns gets one turn, whatever the limits.
        let is_allowed_turn = card.has_persons_message() && !has_turn_ended && !is_at_limit;
        if card.is_in_turn() || is_parked_otherwise || is_allowed_turn || card.shelf.is_some() {
            return Ok(());
        }

        // A lead's limit is announced once, by the lead, unless that is shelved or was parked already.
        let (mut passed, mut does_lead_notify) = (card.passed_limit(), false);
        if passed.is_none()
            && (has_turn_ended || card.has_queued() || is_at_limit)
            && let Some(lead) = card.lead
            && let Some(mut lead) = self.store.card(lead)?.map(|lead| lead.card)
        {
            // The lead's stored record does not have this step's usage yet.
            lead.count_delegated_usage(before.progress.usage, card.progress.usage);
            passed = lead.passed_limit();
            does_lead_notify =
                lead.shelf.is_none() && matches!(lead.progress.parked, None | Some(Parked::Limit));
        }
        let Some(passed) = passed else {
            card.progress.parked = None;
            return Ok(());
        };
        card.park_at_limit(step);
        if before.progress.parked != Some(Parked::Limit) {
            let text = format!("parked: {passed}");
            match does_lead_notify {
                true => step.note(text),
                false => card.alert(NotificationKind::Parked, text, step),
            }
        }
        Ok(())
    }

    fn queue_spending_effects(&mut self, card: &Card, before: &Card) {
        let effects = &mut self.batch.cross_card_effects;
        let (old, new) = (before.progress.usage, card.progress.usage);
        if let Some(lead) = card.lead.filter(|_| old != new) {
            effects.push_back(CrossCardEffect::UsageChanged { lead, old, new });
        }
        if card.setup.limits != before.setup.limits {
            effects.push_back(CrossCardEffect::LimitsChanged(card.id));
        }
    }
}
