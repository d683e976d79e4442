//! The figures that `inbox` and `top` put at the right of a card: lines changed, cost and age.

use jiff::Timestamp;

use super::layout::{rough, width};
use super::output::{BAD, DIM, GOOD, paint};
use crate::api::replies::CardView;
use crate::cli::review::line_counts::LineCounts;
use crate::model::agent::format_tokens;

/// The time that a card's age counts from: the end of its last turn if it has stopped, and else its
/// creation.
pub fn age_start(card: &CardView) -> Timestamp {
    let ended = card.ended_at.filter(|_| card.state.is_stopped());
    ended.unwrap_or(card.created_at)
}

/// A figure is empty if the card has none.
pub struct Facts([String; 3]);

impl Facts {
    pub fn new(card: &CardView, lines: Option<LineCounts>, now: Timestamp) -> Self {
        let changed = lines.and_then(|lines| match lines {
            _ if lines.is_merged => Some(paint(DIM, "merged")),
            LineCounts { files: 0, .. } => None,
            LineCounts { added, removed, .. } => Some(format!(
                "{} {}",
                paint(GOOD, format!("+{added}")),
                paint(BAD, format!("-{removed}"))
            )),
        });
        let cost = card.usage.cost_usd.map(|cost| cost.to_string());
        let tokens = || Some(format!("{} tok", format_tokens(card.usage.tokens()?)));
        let age = now.duration_since(age_start(card)).as_secs().max(0);
        Self([
            changed.unwrap_or_default(),
            cost.or_else(tokens).unwrap_or_default(),
            paint(DIM, rough(age.unsigned_abs())),
        ])
    }
}

/// The widths in which the figures of several cards line up.
#[derive(Debug, Default, Clone, Copy)]
pub struct FactColumns([usize; 3]);

impl FactColumns {
    pub fn of(all: impl IntoIterator<Item = Facts>) -> Self {
        all.into_iter().fold(Self::default(), |widest, facts| {
            Self(std::array::from_fn(|at| {
                widest.0[at].max(width(&facts.0[at]))
            }))
        })
    }

    /// The figures on one line, without the columns in which no card has one.
    pub fn line(self, facts: &Facts) -> String {
        let cells = facts.0.iter().zip(self.0).filter(|(_, wide)| *wide > 0);
        let cells = cells.map(|(cell, wide)| " ".repeat(wide.saturating_sub(width(cell))) + cell);
        cells.collect::<Vec<_>>().join("  ")
    }
}
