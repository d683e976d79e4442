//! Writing transcript entries after their batch commits, and marking those that were lost.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::agent::{Entry, EntryKind};
use crate::model::ids::CardId;
use crate::store::Store;

const GAP: &str = "lines are missing here, as the daemon could not store them";

#[derive(Default)]
pub struct Transcripts {
    unwritten: BTreeMap<CardId, Vec<Entry>>,
    to_delete: Vec<CardId>,
    /// The cards whose transcripts lack entries, and do not say so yet.
    gaps: BTreeSet<CardId>,
}

impl Transcripts {
    pub fn add(&mut self, card: CardId, entries: Vec<Entry>) {
        if !entries.is_empty() {
            self.unwritten.entry(card).or_default().extend(entries);
        }
    }

    pub fn delete(&mut self, card: CardId) {
        self.to_delete.push(card);
    }

    /// Discards a failed batch's changes. Agents' output is never resent, so the transcripts of the
    /// cards that `had_output` get a note about the gap.
    pub fn discard(&mut self, had_output: Vec<CardId>) {
        self.unwritten.clear();
        self.to_delete.clear();
        self.gaps.extend(had_output);
    }

    /// Writes and deletes transcripts. Returns the cards that had new entries.
    pub fn write(&mut self, store: &Store, now: Timestamp) -> Vec<CardId> {
        let cards = self.unwritten.keys().copied().collect();
        for (card, mut entries) in std::mem::take(&mut self.unwritten) {
            let had_gap = self.gaps.remove(&card);
            if had_gap {
                entries.insert(0, Entry::new(now, EntryKind::Note, GAP.into()));
            }
            if let Err(error) = store.transcribe(card, &entries) {
                self.gaps.insert(card);
                if !had_gap {
                    tracing::warn!(card = card.0, "cannot write the transcript: {error}");
                }
            }
        }
        for card in self.to_delete.drain(..) {
            if let Err(error) = store.delete_transcript(card) {
                tracing::warn!(card = card.0, "cannot delete the transcript: {error}");
            }
        }
        cards
    }
}
