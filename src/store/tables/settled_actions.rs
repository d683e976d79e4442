//! The records of the Actions watches that have recently settled.

use serde_json::Value;

use crate::model::ids::{CardId, WaitId};
use crate::model::limits::SETTLED_ACTIONS;
use crate::store::repair::records::{self, Table};
use crate::store::{Result, Store, json};

impl Store {
    pub fn save_settled_actions(&self, card: CardId, wait: WaitId, record: &Value) -> Result<()> {
        self.execute(
            "INSERT INTO settled_actions (wait, card, body) VALUES (?, ?, ?)",
            (wait.0, card.0, json(record)?),
        )?;
        self.execute(
            "DELETE FROM settled_actions WHERE card = ?1 AND id <=
             (SELECT id FROM settled_actions WHERE card = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            (card.0, SETTLED_ACTIONS),
        )
    }

    /// A card's recently settled records, newest first, or only that of `wait`.
    pub fn settled_actions(&self, card: CardId, wait: Option<WaitId>) -> Result<Vec<Value>> {
        self.records(
            Table::SettledActions,
            "SELECT body, id FROM settled_actions WHERE card = ?1 AND (?2 IS NULL OR wait = ?2) ORDER BY id DESC",
            (card.0, wait.map(|id| id.0)),
            records::object,
        )
    }

    /// The ids of a card's recently settled watches.
    pub fn settled_actions_ids(&self, card: CardId) -> Result<Vec<WaitId>> {
        let sql = "SELECT wait FROM settled_actions WHERE card = ?";
        self.rows(sql, [card.0], |row| Ok(WaitId(row.get(0)?)))
    }
}
