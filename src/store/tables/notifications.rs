//! Notifications that have not yet reached all of their person's channels. The notification of a
//! request stays, with no attempts left, for as long as its buttons count.

use crate::model::delivery::notification::Outgoing;
use crate::model::ids::Uid;
use crate::model::limits::{NOTIFICATION_ATTEMPTS, QUEUED_NOTIFICATIONS};
use crate::model::time::Moment;
use crate::store::repair::records::{Table, decode};
use crate::store::{Result, Store, encode};

const HAS_REQUEST: &str = "iif(json_valid(body), body ->> '$.appearance.asked' IS NOT NULL, false)";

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
            "DELETE FROM notifications WHERE person = ?1 AND attempts < ?3 AND id <=
             (SELECT id FROM notifications WHERE person = ?1 AND attempts < ?3
              ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            (queued.person.0, QUEUED_NOTIFICATIONS, NOTIFICATION_ATTEMPTS),
        )
    }

    /// Replaces a notification's record, and deletes the notification if it is no longer needed.
    pub fn update_notification(&self, outgoing: &Outgoing) -> Result<()> {
        let id = outgoing.notification.id;
        let sql = "UPDATE notifications SET body = ? WHERE id = ?";
        self.execute(sql, (encode(outgoing)?, id))?;
        let sql = format!(
            "DELETE FROM notifications WHERE id = ? AND attempts >= ? AND NOT {HAS_REQUEST}"
        );
        self.execute(&sql, (id, NOTIFICATION_ATTEMPTS))
    }

    /// Makes no further attempt to deliver a notification.
    pub fn finish_notification(&self, id: i64) -> Result<()> {
        let sql = format!("DELETE FROM notifications WHERE id = ? AND NOT {HAS_REQUEST}");
        self.execute(&sql, [id])?;
        let sql = "UPDATE notifications SET attempts = ? WHERE id = ?";
        self.execute(sql, (NOTIFICATION_ATTEMPTS, id))
    }

    /// The notifications that need a listener, each with its person.
    pub fn notifications_of_requests(&self) -> Result<Vec<(Uid, Outgoing)>> {
        let sql = format!("SELECT body, id, person FROM notifications WHERE {HAS_REQUEST}");
        self.records(Table::Notifications, &sql, [], |row| {
            Ok((Uid(row.get(2)?), decode(row)?))
        })
    }

    /// All queued notifications, with the fewest attempts first.
    pub fn queued_notifications(&self) -> Result<Vec<Queued>> {
        self.rows(
            "SELECT id, person, attempts, due FROM notifications WHERE attempts < ?
             ORDER BY attempts, id",
            [NOTIFICATION_ATTEMPTS],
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
