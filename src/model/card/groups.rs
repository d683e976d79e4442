//! A card's `stib when card` waits, and its memory of what they have told its agent.

use serde_json::Value;

use super::Card;
use super::state::Until;
use crate::model::delivery::event::EventKind;
use crate::model::refusal::Refusal;
use crate::model::step::Step;
use crate::model::time::format_time;
use crate::model::wait::card_group::{CardGroup, GROUP_CARDS, Member};
use crate::model::wait::watched_card::WatchedCard;
use crate::model::wait::{Wait, WaitEnd};

/// How many cards' standings a card remembers.
pub const TOLD_CARDS: usize = 2 * GROUP_CARDS;

impl Card {
    /// A group of `targets`, which knows what this card's agent has been told about each.
    pub fn new_group<'a>(
        &self,
        targets: impl Iterator<Item = &'a WatchedCard>,
        until: Until,
        is_delegated: bool,
    ) -> CardGroup {
        let member = |target: &WatchedCard| {
            let told = self
                .progress
                .told
                .iter()
                .find(|(card, _)| *card == target.card);
            Member::new(target, until, told.map(|(_, standing)| *standing))
        };
        CardGroup {
            until,
            is_delegated,
            members: targets.map(member).collect(),
        }
    }

    /// Refuses a group that could never fire. Returns its event if that is due already.
    pub(super) fn check_group(
        &self,
        group: &CardGroup,
        watched: &[(WatchedCard, bool)],
    ) -> Result<Option<String>, Refusal> {
        for (target, is_circular) in watched {
            if target.card == self.id {
                return Err(Refusal::WatchSelf);
            }
            if *is_circular && group.until == Until::Done {
                return Err(Refusal::WatchCycle(target.card));
            }
        }
        let ended_at = watched
            .iter()
            .filter_map(|(target, _)| target.ended_at)
            .max();
        let since = ended_at.map(|at| format!(", since {}", format_time(at)));
        Ok(group.event(&since.unwrap_or_default()))
    }

    pub(super) fn fire_groups(&mut self, step: &mut Step) {
        let due = (self.waits.iter())
            .filter_map(|wait| Some((wait.card_group()?.event("")?, wait.clone())));
        for (text, wait) in due.collect::<Vec<_>>() {
            self.remember_told(&wait);
            self.progress.wakes.woken_by = wait.card_group().and_then(|group| group.cards().next());
            self.outbox
                .push(&wait.sender(), EventKind::Notice, text, step);
            self.waits
                .finish(wait.id, WaitEnd::Fired(Value::Null), &mut self.outbox, step);
        }
    }

    /// Records what the event of `wait` says, if it is a group.
    pub(super) fn remember_told(&mut self, wait: &Wait) {
        let told = &mut self.progress.told;
        for member in wait.card_group().iter().flat_map(|group| &group.members) {
            if let Some(standing) = member.standing {
                told.retain(|(card, _)| *card != member.card);
                told.push((member.card, standing));
            }
        }
        told.drain(..told.len().saturating_sub(TOLD_CARDS));
    }
}
