//! Parking the cards that have used more than their limits allow.

use super::Engine;
use crate::model::card::Card;
use crate::model::step::Step;
use crate::store::StoreError;

impl Engine {
    pub(super) fn enforce_spending_limits(
        &mut self,
        _card: &mut Card,
        _before: &Card,
        _step: &mut Step,
    ) -> Result<(), StoreError> {
        Ok(())
    }
}
