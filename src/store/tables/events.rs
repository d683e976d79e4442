//! Undelivered events, and the history of deliveries, failures and drops.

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

    /// A card's oldest events, as many as one follow-up can hold.
    pub fn oldest_events(&self, card: CardId) -> Result<Vec<Event>> {
        self.events(card, Some(FOLLOW_UP_EVENTS))
    }

    /// A card's undelivered events, oldest first.
    pub fn events(&self, card: CardId, limit: Option<usize>) -> Result<Vec<Event>> {
        let sql = "SELECT body, rowid, sequence, wait FROM events WHERE card = ?
                   ORDER BY sequence LIMIT coalesce(?, -1)";
        self.records(Table::Events, sql, (card.0, limit), records::event)
    }

    /// Deletes the history from before `time` of cards that are done.
    pub fn prune_history(&self, time: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM history WHERE unixepoch(iif(json_valid(body), body ->> 'at')) < ?
             AND (SELECT done FROM cards WHERE cards.id = card)",
            [time.as_second()],
        )
    }

    /// A card's history, newest first.
    pub fn history(&self, card: CardId) -> Result<Vec<HistoryEntry>> {
        let sql = "SELECT body, id FROM history WHERE card = ? ORDER BY id DESC";
        self.records(Table::History, sql, [card.0], decode)
    }
}
