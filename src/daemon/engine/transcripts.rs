//! Writing a batch's entries to the transcripts, and marking those that could not be written.

use super::{Engine, Input};
use crate::api::workers::Up;
use crate::model::agent::{Entry, EntryKind};
use crate::model::ids::CardId;

const GAP: &str = "lines are missing here, as the daemon could not store them";

impl Engine {
    /// The cards of which hosts send entries in this batch. Nobody sends those again if it fails.
    pub(super) fn cards_with_entries(&self, batch: &[Input]) -> Vec<CardId> {
        let card = |input: &Input| match input {
            Input::Said(worker, Up::Entry(_)) => Some(self.workers.get(*worker)?.label.card),
            _ => None,
        };
        batch.iter().filter_map(card).collect()
    }

    pub(super) fn write_transcripts(&mut self) {
        for (card, mut entries) in std::mem::take(&mut self.pending.transcripts) {
            let had_gap = self.transcript_gaps.remove(&card);
            if had_gap {
                entries.insert(0, Entry::new(self.now.wall, EntryKind::Note, GAP.into()));
            }
            if let Err(error) = self.store.transcribe(card, &entries) {
                self.transcript_gaps.insert(card);
                if !had_gap {
                    tracing::warn!(card = card.0, "cannot write the transcript: {error}");
                }
            }
        }
        for card in std::mem::take(&mut self.pending.deleted) {
            if let Err(error) = self.store.delete_transcript(card) {
                tracing::warn!(card = card.0, "cannot delete the transcript: {error}");
            }
        }
    }
}
