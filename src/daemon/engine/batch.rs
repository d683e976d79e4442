//! The in-memory results of a batch. They are discarded if the commit fails.

use std::collections::{BTreeSet, VecDeque};

use super::inputs::Outputs;
use crate::model::agent::Usage;
use crate::model::ids::{CardId, WorkerId};
use crate::model::time::Moment;
use crate::model::wait::watched_card::WatchedCard;

#[derive(Default)]
pub struct Batch {
    pub outputs: Outputs,
    /// The cards that were written.
    pub saved: BTreeSet<CardId>,
    /// The cards whose transcripts a `Logs` call has asked for.
    pub transcripts_requested: BTreeSet<CardId>,
    pub cross_card_effects: VecDeque<CrossCardEffect>,
    /// An agent has stopped, or there is room on the disk again, so a deferred card may start.
    pub slot_freed: bool,
    /// The current call has changed a card, and so also the engine's memory.
    pub call_changed_card: bool,
    /// The runners and watchers that the current call has dismissed.
    pub dismissed_by_call: Vec<WorkerId>,
}

/// The effect of one card's change on other cards. It is queued until the first card is written, so
/// that two updates of one card never overlap.
#[derive(Debug)]
pub enum CrossCardEffect {
    WatchedCardChanged(Box<WatchedCard>),
    ChargeLead(CardId),
    LeadOutOfWakes(CardId, Moment),
    /// A person's message has reset this card's wake budget, so the cards it leads may wake too.
    BudgetRenewed(CardId),
    /// The usage of a card that `lead` started has changed.
    UsageChanged {
        lead: CardId,
        old: Usage,
        new: Usage,
    },
    /// This card's limits on spending have changed, and they cover the cards that it started.
    LimitsChanged(CardId),
}

impl Batch {
    /// Queues a card's final state for the watches on it, replacing its other queued states.
    pub fn queue_final_state(&mut self, last: WatchedCard) {
        self.cross_card_effects
            .retain(|next| !matches!(next, CrossCardEffect::WatchedCardChanged(seen) if seen.card == last.card));
        self.cross_card_effects
            .push_back(CrossCardEffect::WatchedCardChanged(Box::new(last)));
    }
}
