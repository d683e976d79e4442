//! Undelivered events, and the record of what became of the others.

use jiff::Timestamp;

use crate::model::delivery::event::Event;
use crate::model::delivery::history::HistoryEntry;
use crate::model::ids::CardId;
use crate::model::limits::{FOLLOW_UP_EVENTS, HISTORY_ENTRIES};
use crate::model::step::Change;
use crate::store::repair::records::{self, Table, decode};
use crate::store::{Result, Store, encode};

impl Store {
    pub fn apply(&self, card: CardId, change: &Change) -> Result<()> {
        let card = card.0;
        match change {
            Change::AddEvent(event) => self.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?)",
                (card, event.sequence, event.wait.0, encode(event)?),
            ),
            Change::CountRepeat { sequence } => self.execute(
                "UPDATE events SET body = json_set(body, '$.repeats', (body ->> 'repeats') + 1)
                 WHERE card = ? AND sequence = ? AND json_valid(body)",
                (card, sequence),
            ),
            Change::DeleteEventsThrough(sequence) => self.execute(
                "DELETE FROM events WHERE card = ? AND sequence <= ?",
                (card, sequence),
            ),
            Change::DeleteEventsOf { wait, after } => self.execute(
                "DELETE FROM events WHERE card = ? AND wait = ? AND sequence > ?",
                (card, wait.0, after),
            ),
            Change::Record(record) => {
                self.execute(
                    "INSERT INTO history (card, body) VALUES (?, ?)",
                    (card, encode(record)?),
                )?;
                self.execute(
                    "DELETE FROM history WHERE card = ?1 AND id <=
                     (SELECT id FROM history WHERE card = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
                    (card, HISTORY_ENTRIES),
                )
            }
        }
    }

    /// As many as one follow-up could hold.
    pub fn oldest_events(&self, card: CardId) -> Result<Vec<Event>> {
        self.events(card, Some(FOLLOW_UP_EVENTS))
    }

    /// Oldest first.
    pub fn events(&self, card: CardId, most: Option<usize>) -> Result<Vec<Event>> {
        let sql = "SELECT body, rowid, sequence, wait FROM events WHERE card = ?
                   ORDER BY sequence LIMIT coalesce(?, -1)";
        self.records(Table::Events, sql, (card.0, most), records::event)
    }

    /// Forgets what happened before `time` to cards that wait for nothing.
    pub fn prune_history(&self, time: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM history WHERE unixepoch(iif(json_valid(body), body ->> 'at')) < ?
             AND (SELECT done FROM cards WHERE cards.id = card)",
            [time.as_second()],
        )
    }

    /// Newest first.
    pub fn history(&self, card: CardId) -> Result<Vec<HistoryEntry>> {
        let sql = "SELECT body, id FROM history WHERE card = ? ORDER BY id DESC";
        self.records(Table::History, sql, [card.0], decode)
    }
}
