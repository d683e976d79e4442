//! The calls that serve one kind of wait each. They only translate to and from the common calls.

pub mod actions;
pub mod card_watches;
pub mod monitors;

use super::outcome::CallError;
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::ids::{CardId, WaitId};
use crate::model::wait::family::Family;

impl Engine {
    /// Cancels a wait that must be of this family, unless only its events are left.
    /// Returns its card, and how many events were dropped.
    fn cancel_of_family(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        (family, id): (Family, WaitId),
        reason: &str,
    ) -> Result<(CardId, usize), CallError> {
        let access = self.access(caller);
        let stored = access.card_with(card, family, id)?;
        let card = &stored.card;
        access.check_manages(card)?;
        if card.waits.get(id).is_some() || !card.cancellable_waits().contains(&id) {
            card.waits.expect(id, family)?;
        }
        let card = card.id;
        let cancelled = self.cancel(stored, [id], reason)?;
        Ok((card, cancelled.iter().map(|wait| wait.dropped_events).sum()))
    }
}
