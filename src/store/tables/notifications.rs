//! Notifications that have not yet reached all of their person's channels.

use crate::model::delivery::notification::Outgoing;
use crate::model::ids::Uid;
use crate::model::limits::QUEUED_NOTIFICATIONS;
use crate::model::time::Moment;
use crate::store::repair::records::{Table, decode};
use crate::store::{Result, Store, encode};

#[derive(Debug, Clone, Copy)]
pub struct Queued {
    pub id: i64,
    pub person: Uid,
    pub attempts: usize,
    pub due: Moment,
}

impl Store {
    pub fn save_notification(&self, queued: Queued, outgoing: &Outgoing) -> Result<()> {
        self.execute(
            "REPLACE INTO notifications VALUES (?, ?, ?, ?, ?)",
            (
                queued.id,
                queued.person.0,
                queued.attempts,
                queued.due.0,
                encode(outgoing)?,
            ),
        )?;
        self.execute(
            "DELETE FROM notifications WHERE person = ?1 AND id <=
             (SELECT id FROM notifications WHERE person = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            (queued.person.0, QUEUED_NOTIFICATIONS),
        )
    }

    /// All queued notifications, with the fewest attempts first.
    pub fn queued_notifications(&self) -> Result<Vec<Queued>> {
        self.rows(
            "SELECT id, person, attempts, due FROM notifications ORDER BY attempts, id",
            [],
            |row| {
                Ok(Queued {
                    id: row.get(0)?,
                    person: Uid(row.get(1)?),
                    attempts: row.get(2)?,
                    due: Moment(row.get(3)?),
                })
            },
        )
    }

    pub fn notification(&self, id: i64) -> Result<Option<Outgoing>> {
        let sql = "SELECT body, id FROM notifications WHERE id = ?";
        Ok(self.records(Table::Notifications, sql, [id], decode)?.pop())
    }

    pub fn delete_notification(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM notifications WHERE id = ?", [id])
    }
}
