//! What a batch has come to, beside its writes. It is thrown away if the commit fails.

use std::collections::{BTreeSet, VecDeque};

use super::inputs::Outputs;
use crate::model::ids::{CardId, WorkerId};
use crate::model::time::Moment;
use crate::model::wait::watched_card::WatchedCard;

#[derive(Default)]
pub struct Batch {
    pub outputs: Outputs,
    /// The cards that were written.
    pub saved: BTreeSet<CardId>,
    /// The cards whose transcripts a `Logs` call has asked for.
    pub asked_for_entries: BTreeSet<CardId>,
    pub cross_card_effects: VecDeque<CrossCardEffect>,
    /// An agent has stopped, or there is room on the disk again, so a deferred card may start.
    pub slot_freed: bool,
    /// The call at hand has changed a card, and with it the engine's memory.
    pub has_call_changed_card: bool,
    /// The runners and watchers that the call at hand has dismissed.
    pub dismissed_by_call: Vec<WorkerId>,
}

/// What one card's change means for other cards. It is queued until that card is written, so that
/// no card is ever stored twice at a time.
#[derive(Debug)]
pub enum CrossCardEffect {
    Seen(Box<WatchedCard>),
    ChargeLead(CardId),
    LeadOutOfWakes(CardId, Moment),
    /// A person has written to this card, so those that it leads may be woken again too.
    BudgetRenewed(CardId),
}

impl Batch {
    /// Shows a card to its watchers for the last time, in the place of all that they were to see of it.
    pub fn show_last(&mut self, last: WatchedCard) {
        self.cross_card_effects
            .retain(|next| !matches!(next, CrossCardEffect::Seen(seen) if seen.card == last.card));
        self.cross_card_effects
            .push_back(CrossCardEffect::Seen(Box::new(last)));
    }
}
