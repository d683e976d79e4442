//! Sorting cards into the inbox's four groups.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::replies::{CardView, ProjectView};
use crate::cli::render::facts::age_start;
use crate::cli::render::next::{self, Context};
use crate::cli::render::state::has_never_run;
use crate::cli::render::tree::{Node, trees};
use crate::cli::review::line_counts::{LineCounts, count_lines};
use crate::model::card::State;
use crate::model::ids::CardId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    NeedsAnswer,
    Failed,
    Finished,
    Working,
}

impl Group {
    pub const ALL: [Self; 4] = [
        Self::NeedsAnswer,
        Self::Failed,
        Self::Finished,
        Self::Working,
    ];

    fn of(card: &CardView) -> Self {
        match card.state {
            state if state.needs_person() => Self::NeedsAnswer,
            state if state == State::Error || card.parked.is_some() => Self::Failed,
            _ if card.done => Self::Finished,
            _ => Self::Working,
        }
    }

    /// Whether a card of this group is listed under a lead that is in `lead`. One that needs the
    /// person stays in its own group, and one that is at work is not listed as finished.
    fn stands_under(self, lead: Self) -> bool {
        match self {
            Self::NeedsAnswer | Self::Failed => lead == self,
            Self::Finished => lead != Self::NeedsAnswer,
            Self::Working => matches!(lead, Self::Working | Self::Failed),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    #[serde(flatten)]
    pub card: &'a CardView,
    pub lines: Option<LineCounts>,
    pub next: String,
    pub alternatives: Vec<String>,
}

pub struct Inbox<'a> {
    /// The cards that are shown, newest first.
    cards: Vec<&'a CardView>,
    pub entries: BTreeMap<CardId, Entry<'a>>,
    /// The numbers of cards that are left out.
    pub older: usize,
    pub not_started: usize,
}

impl<'a> Inbox<'a> {
    /// Leaves out the cards that finished before `since`. `repository` is the one that the caller
    /// is in.
    pub fn new(
        all: &'a [CardView],
        since: Option<Timestamp>,
        projects: &[ProjectView],
        repository: Option<&Path>,
    ) -> Self {
        let (mut cards, mut older, mut not_started) = (Vec::new(), 0, 0);
        for card in all {
            match Group::of(card) {
                Group::Finished if has_never_run(card) => not_started += 1,
                Group::Finished if Some(age_start(card)) < since => older += 1,
                _ => cards.push(card),
            }
        }
        cards.sort_by_key(|card| Reverse((age_start(card), card.id)));

        let by_id: BTreeMap<CardId, &CardView> = all.iter().map(|card| (card.id, card)).collect();
        let lead_of = |card: &&CardView| by_id.get(&card.lead?).copied();
        let entry = |(card, lines): (&&'a CardView, _)| {
            let project = projects.iter().find(|project| project.key == card.project);
            let context = Context {
                lines,
                leads: std::iter::successors(lead_of(card), lead_of).collect(),
                folder: project.and_then(|project| next::folder_to_enter(project, repository)),
            };
            let mut commands = next::commands(card, &context).into_iter();
            let entry = Entry {
                card,
                lines,
                next: commands.next().unwrap_or_default(),
                alternatives: commands.collect(),
            };
            (card.id, entry)
        };
        Self {
            entries: cards.iter().zip(count_lines(&cards)).map(entry).collect(),
            cards,
            older,
            not_started,
        }
    }

    /// The cards that the text lists in `group`, each lead with the cards that stand under it.
    pub fn listed(&self, group: Group) -> Vec<Node<'a>> {
        let mut trees = trees(&self.cards, |card, lead| {
            Group::of(card).stands_under(Group::of(lead))
        });
        trees.retain(|tree| Group::of(tree[0].card) == group);
        trees.concat()
    }

    /// In JSON every card is in its own group, and names its `lead`.
    pub fn data(&self) -> Value {
        let [needs_answer, failed, finished, working] = Group::ALL.map(|group| {
            let cards = self.cards.iter().filter(|card| Group::of(card) == group);
            Vec::from_iter(cards.map(|card| &self.entries[&card.id]))
        });
        json!({
            "needsAnswer": needs_answer,
            "failed": failed,
            "finished": finished,
            "working": working,
            "olderFinished": self.older,
            "notStarted": self.not_started,
        })
    }
}
