//! Undelivered events, and the record of what became of the others.

use jiff::Timestamp;

use super::{Result, Store, json};
use crate::model::history::Record;
use crate::model::ids::CardId;
use crate::model::limits::{FOLLOW_UP_EVENTS, HISTORY_ENTRIES};
use crate::model::outbox::Event;
use crate::model::step::Change;

impl Store {
    pub fn apply(&self, card: CardId, change: &Change) -> Result<()> {
        let card = card.0;
        match change {
            Change::AddEvent(event) => self.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?)",
                (card, event.sequence, event.wait.0, json(event)?),
            ),
            Change::CountRepeat { sequence } => self.execute(
                "UPDATE events SET body = json_set(body, '$.repeats', (body ->> 'repeats') + 1)
                 WHERE card = ? AND sequence = ?",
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
                    (card, json(record)?),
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
        self.documents(
            "SELECT body FROM events WHERE card = ? ORDER BY sequence LIMIT ?",
            (card.0, FOLLOW_UP_EVENTS),
        )
    }

    /// Forgets what happened before `time` to cards that wait for nothing.
    pub fn prune_history(&self, time: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM history WHERE unixepoch(body ->> 'at') < ?
             AND (SELECT done FROM cards WHERE cards.id = card)",
            [time.as_second()],
        )
    }

    /// Newest first.
    pub fn history(&self, card: CardId) -> Result<Vec<Record>> {
        self.documents(
            "SELECT body FROM history WHERE card = ? ORDER BY id DESC",
            [card.0],
        )
    }
}
