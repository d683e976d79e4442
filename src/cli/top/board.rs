//! The latest known state of the cards, and the order in which they are listed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::by_kind::{ActionsView, MonitorView, WaitsByKind, WatchView};
use crate::api::replies::{CardView, ColumnView, FollowUpView, Held, ProjectView};
use crate::api::waits::WaitView;
use crate::cli::render::tree::{Node, trees};
use crate::cli::review::line_counts::LineCounts;
use crate::model::card::State;
use crate::model::ids::{CardId, WaitId};

/// How many done cards a column shows, newest first, so that old cards do not crowd out current
/// ones. A lead and the cards under it count as one.
const DONE_SHOWN: usize = 5;

/// A card and its waits: the part of the reply to `stib why` that the board shows.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CardStatus {
    pub card: CardView,
    pub armed: WaitsByKind,
    pub follow_up: Option<FollowUpView>,
    pub held: Option<Held>,
}

impl CardStatus {
    /// The number of events that the current turn has been given. They stay queued until the turn
    /// ends.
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

/// Whether the card is done without an error, so that it may be folded away.
fn is_foldable(card: &CardView) -> bool {
    card.done && card.state != State::Error
}

#[derive(Debug, Default)]
pub struct Board {
    pub projects: Vec<ProjectView>,
    pub cards: BTreeMap<CardId, CardStatus>,
    /// The cards whose lines have been counted.
    pub lines: BTreeMap<CardId, Option<LineCounts>>,
}

/// One entry of the list.
#[derive(Debug, Clone, Copy)]
pub enum Item<'a> {
    Column(&'a ProjectView, &'a ColumnView, usize),
    /// With the number of leads that it stands under.
    Card(&'a CardStatus, usize),
    Monitor(&'a MonitorView),
    Watch(&'a WatchView),
    Actions(&'a ActionsView),
    /// A wait of any other kind.
    Wait(&'a WaitView),
    /// The number of done cards that are left out.
    Fold(usize),
}

/// Identifies a selectable card or wait, however the list changes around it.
#[derive(Debug, Clone, PartialEq)]
pub struct Selection {
    pub card: CardId,
    /// With the name that it is shown by.
    pub wait: Option<(WaitId, String)>,
}

impl<'a> Item<'a> {
    /// The card that this entry is, and the number of leads that it stands under.
    pub fn card(self) -> Option<(&'a CardView, usize)> {
        match self {
            Self::Card(status, depth) => Some((&status.card, depth)),
            _ => None,
        }
    }

    pub fn target(self) -> Option<Selection> {
        let (card, wait) = match self {
            Self::Column(..) | Self::Fold(_) => return None,
            Self::Card(status, _) => (status.card.id, None),
            Self::Monitor(monitor) => (
                monitor.card,
                Some((monitor.id, format!("monitor {}", monitor.id))),
            ),
            Self::Watch(watch) => (watch.card, Some((watch.id, format!("watch {}", watch.id)))),
            Self::Actions(watch) => (
                watch.card,
                Some((WaitId::parse(&watch.watch_id)?, watch.watch_id.clone())),
            ),
            Self::Wait(wait) => (wait.card, Some((wait.id, format!("wait {}", wait.id)))),
        };
        Some(Selection { card, wait })
    }
}

impl Board {
    pub fn card(&self, id: CardId) -> Option<&CardView> {
        self.cards.get(&id).map(|status| &status.card)
    }

    pub fn lines_of(&self, card: &CardView) -> Option<LineCounts> {
        *self.lines.get(&card.id)?
    }

    /// Adds or replaces a card. `None` takes the card off the board.
    pub fn update(&mut self, id: CardId, status: Option<CardStatus>) {
        let is_shown = |CardStatus { card, .. }: &CardStatus| {
            card.shelf.is_none() && self.projects.iter().any(|own| own.key == card.project)
        };
        match status.filter(is_shown) {
            Some(status) => self.cards.insert(id, status),
            None => self.cards.remove(&id),
        };
    }

    /// The list's entries: each column that has cards, the active ones first, and under each card
    /// its waits and the cards that it started.
    pub fn items(&self, is_unfolded: bool) -> Vec<Item<'_>> {
        let mut cards: Vec<&CardView> = self.cards.values().map(|status| &status.card).collect();
        cards.sort_by_key(|card| {
            (
                !card.state.needs_person(),
                is_foldable(card),
                Reverse(card.id),
            )
        });
        let mut by_column: BTreeMap<(&str, &str), Vec<Vec<Node>>> = BTreeMap::new();
        // A lead that is done may be in a passive column, far below the cards that are at work.
        for tree in trees(&cards, |card, lead| card.done || !lead.done) {
            let place = (&*tree[0].card.project, &*tree[0].card.column);
            by_column.entry(place).or_default().push(tree);
        }
        let mut columns: Vec<_> = (self.projects.iter())
            .flat_map(|project| project.columns.iter().map(move |column| (project, column)))
            .collect();
        columns.sort_by_key(|(_, column)| !column.active);

        let mut items = Vec::new();
        for (project, column) in columns {
            let Some(mut trees) = by_column.remove(&(&project.key, &column.name)) else {
                continue;
            };
            let cards_in = |trees: &[Vec<Node>]| trees.iter().map(Vec::len).sum();
            items.push(Item::Column(project, column, cards_in(&trees)));
            let asks = |tree: &[Node]| tree.iter().any(|node| node.card.state.needs_person());
            let is_done = |tree: &[Node]| tree.iter().all(|node| is_foldable(node.card));
            trees.sort_by_key(|tree| (!asks(tree), is_done(tree)));
            let done = trees.iter().filter(|tree| is_done(tree)).count();
            let folded = done.saturating_sub(if is_unfolded { done } else { DONE_SHOWN });
            let (shown, folded) = trees.split_at(trees.len() - folded);
            for node in shown.iter().flatten() {
                let status = &self.cards[&node.card.id];
                items.push(Item::Card(status, node.depth));
                items.extend(status.armed.monitors.iter().map(Item::Monitor));
                items.extend(status.armed.watches.iter().map(Item::Watch));
                items.extend(status.armed.actions.iter().map(Item::Actions));
                items.extend(status.armed.others.iter().map(Item::Wait));
            }
            items.extend((!folded.is_empty()).then(|| Item::Fold(cards_in(folded))));
        }
        items
    }

    pub fn has_spinner(&self) -> bool {
        let spins = |status: &CardStatus| {
            status.card.state == State::Running || !status.armed.actions.is_empty()
        };
        self.cards.values().any(spins)
    }
}
