//! The cards as the daemon last told them, and the order in which they are shown.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::replies::{
    ActionsView, CardView, ColumnView, FollowUpView, Held, MonitorView, ProjectView, Waits,
    WatchView,
};
use crate::model::card::State;
use crate::model::ids::{CardId, WaitId};

/// A column shows only its newest cards that are done, so that the past does not bury the present.
const DONE_SHOWN: usize = 5;

/// The part of `stib why` that the board shows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub card: CardView,
    pub armed: Waits,
    pub follow_up: Option<FollowUpView>,
    pub held: Option<Held>,
}

impl Standing {
    /// Done, and in no way that a person should look at.
    fn is_past(&self) -> bool {
        self.card.done && self.card.state != State::Error
    }

    /// The events that the present turn has been given. They stay queued until it ends.
    pub fn events_in_turn(&self) -> usize {
        let is_in_turn = self.card.state == State::Running || self.card.state.needs_person();
        let sent = self.follow_up.iter().filter(|_| is_in_turn);
        sent.map(|follow_up| follow_up.events).sum()
    }

    pub fn events_held(&self) -> usize {
        self.card
            .queued_events
            .saturating_sub(self.events_in_turn())
    }
}

#[derive(Debug, Default)]
pub struct Board {
    pub projects: Vec<ProjectView>,
    pub cards: BTreeMap<CardId, Standing>,
}

/// One entry of the list.
#[derive(Debug, Clone, Copy)]
pub enum Item<'a> {
    Column(&'a ProjectView, &'a ColumnView, usize),
    Card(&'a Standing),
    Monitor(&'a MonitorView),
    Watch(&'a WatchView),
    Actions(&'a ActionsView),
    /// How many done cards are left out.
    Fold(usize),
}

/// What can be selected. It stays the same while the list changes around it.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub card: CardId,
    pub wait: Option<Wait>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    Monitor(WaitId),
    Watch(WaitId),
    Actions(String),
}

impl Item<'_> {
    pub fn target(self) -> Option<Target> {
        let (card, wait) = match self {
            Self::Column(..) | Self::Fold(_) => return None,
            Self::Card(standing) => (standing.card.id, None),
            Self::Monitor(monitor) => (monitor.card, Some(Wait::Monitor(monitor.id))),
            Self::Watch(watch) => (watch.card, Some(Wait::Watch(watch.id))),
            Self::Actions(watch) => (watch.card, Some(Wait::Actions(watch.watch_id.clone()))),
        };
        Some(Target { card, wait })
    }
}

impl Board {
    pub fn card(&self, id: CardId) -> Option<&CardView> {
        self.cards.get(&id).map(|standing| &standing.card)
    }

    /// `None` takes the card off the board.
    pub fn update(&mut self, id: CardId, standing: Option<Standing>) {
        let is_shown = |Standing { card, .. }: &Standing| {
            card.shelf.is_none() && self.projects.iter().any(|own| own.key == card.project)
        };
        match standing.filter(is_shown) {
            Some(standing) => self.cards.insert(id, standing),
            None => self.cards.remove(&id),
        };
    }

    /// Each column that has cards, the active ones first, and under each card its waits.
    pub fn items(&self, is_unfolded: bool) -> Vec<Item<'_>> {
        let mut by_column: BTreeMap<(&str, &str), Vec<&Standing>> = BTreeMap::new();
        for standing in self.cards.values() {
            let place = (&*standing.card.project, &*standing.card.column);
            by_column.entry(place).or_default().push(standing);
        }
        let mut columns: Vec<_> = (self.projects.iter())
            .flat_map(|project| project.columns.iter().map(move |column| (project, column)))
            .collect();
        columns.sort_by_key(|(_, column)| !column.active);

        let mut items = Vec::new();
        for (project, column) in columns {
            let Some(mut cards) = by_column.remove(&(&project.key, &column.name)) else {
                continue;
            };
            items.push(Item::Column(project, column, cards.len()));
            cards.sort_by_key(|one| {
                (
                    !one.card.state.needs_person(),
                    one.is_past(),
                    Reverse(one.card.id),
                )
            });
            let done = cards.iter().filter(|standing| standing.is_past()).count();
            let folded = done.saturating_sub(if is_unfolded { done } else { DONE_SHOWN });
            for standing in &cards[..cards.len() - folded] {
                items.push(Item::Card(standing));
                items.extend(standing.armed.monitors.iter().map(Item::Monitor));
                items.extend(standing.armed.watches.iter().map(Item::Watch));
                items.extend(standing.armed.actions.iter().map(Item::Actions));
            }
            items.extend((folded > 0).then_some(Item::Fold(folded)));
        }
        items
    }

    pub fn has_spinner(&self) -> bool {
        let spins = |standing: &Standing| {
            standing.card.state == State::Running || !standing.armed.actions.is_empty()
        };
        self.cards.values().any(spins)
    }
}
