//! Listing delegated cards under their leads.

use std::collections::BTreeMap;

use super::output::{DIM, paint};
use crate::api::replies::CardView;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::symbols::Symbols;

/// Deeper cards are indented no further, so that their lines keep room for text.
const MAX_INDENTED_DEPTH: usize = 3;

#[derive(Debug, Clone, Copy)]
pub struct Node<'a> {
    pub card: &'a CardView,
    /// The number of leads that the card stands under.
    pub depth: usize,
}

/// Arranges `cards` as trees, each in the order of its lines. A card is a root unless its lead is
/// among `cards` and `stands_under(card, lead)`. Roots, and a lead's cards, keep their order.
pub fn trees<'a>(
    cards: &[&'a CardView],
    stands_under: impl Fn(&CardView, &CardView) -> bool,
) -> Vec<Vec<Node<'a>>> {
    let by_id: BTreeMap<CardId, &CardView> = cards.iter().map(|card| (card.id, *card)).collect();
    let mut under: BTreeMap<Option<CardId>, Vec<&CardView>> = BTreeMap::new();
    for card in cards {
        let lead = card.lead.and_then(|lead| by_id.get(&lead));
        let lead = lead.filter(|lead| stands_under(card, lead));
        let siblings = under.entry(lead.map(|lead| lead.id)).or_default();
        siblings.push(card);
    }
    let roots = under.remove(&None).unwrap_or_default();
    let walk = |card| {
        let (mut nodes, mut to_visit) = (Vec::new(), vec![Node { card, depth: 0 }]);
        while let Some(node) = to_visit.pop() {
            let depth = node.depth + 1;
            let started = under.remove(&Some(node.card.id)).unwrap_or_default();
            to_visit.extend(started.into_iter().rev().map(|card| Node { card, depth }));
            nodes.push(node);
        }
        nodes
    };
    roots.into_iter().map(walk).collect()
}

/// The spaces before the lines of a card at this depth.
pub fn indent(depth: usize) -> String {
    "  ".repeat(depth.min(MAX_INDENTED_DEPTH))
}

/// As wide as [`indent`], for the card's first line: it ends in the corner that leads to the card.
pub fn branch(depth: usize, symbols: &Symbols) -> String {
    match indent(depth).strip_suffix("  ") {
        Some(spaces) => format!("{spaces}{} ", paint(DIM, symbols.border[2])),
        None => String::new(),
    }
}
