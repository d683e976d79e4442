//! Cards and their waits.

use rusqlite::Params;

use super::{Result, Store, document, json};
use crate::model::card::Card;
use crate::model::ids::{CardId, ProjectId, Uid, WaitId};
use crate::model::monitor::Monitor;
use crate::model::time::Moment;

/// Which cards to list.
pub struct Listing {
    pub member: Option<Uid>,
    pub project: Option<ProjectId>,
    pub after: Option<CardId>,
    pub most: usize,
}

impl Store {
    /// The card with its waits, and when it was last found to be due.
    pub fn card(&self, id: CardId) -> Result<Option<(Card, Option<Moment>)>> {
        let mut found = self.rows("SELECT body, due FROM cards WHERE id = ?", [id.0], |row| {
            Ok((
                document::<Card>(row)?,
                row.get::<_, Option<i64>>(1)?.map(Moment),
            ))
        })?;
        for (card, _) in &mut found {
            card.monitors = self.documents(
                "SELECT body FROM waits WHERE card = ? AND kind = 'monitor' ORDER BY id",
                [id.0],
            )?;
        }
        Ok(found.pop())
    }

    /// Writes `card`, and those of its waits that differ from the ones that it had `before`.
    pub fn save_card(&self, card: &Card, due: Option<Moment>, before: &[Monitor]) -> Result<()> {
        self.execute(
            "INSERT INTO cards VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT (id) DO UPDATE SET due = ?5, deferred_since = ?6, in_motion = ?7,
                 holds_place = ?8, queued_bytes = ?9, body = ?10",
            (
                card.id.0,
                card.project.0,
                card.number,
                card.owner.0,
                due.map(|at| at.0),
                card.progress.deferred_since.map(|at| at.0),
                card.is_in_motion(),
                card.holds_place(),
                card.outbox.total().bytes,
                json(card)?,
            ),
        )?;
        for ended in before.iter().filter(|old| card.monitor(old.id).is_err()) {
            self.execute("DELETE FROM waits WHERE id = ?", [ended.id.0])?;
        }
        for monitor in card.monitors.iter().filter(|new| !before.contains(new)) {
            self.execute(
                "REPLACE INTO waits VALUES (?, ?, 'monitor', ?)",
                (monitor.id.0, card.id.0, json(monitor)?),
            )?;
        }
        Ok(())
    }

    pub fn card_numbered(&self, key: &str, number: i64) -> Result<Option<CardId>> {
        let sql = "SELECT cards.id FROM cards JOIN projects ON projects.id = project WHERE key = ? AND number = ?";
        Ok(self.value(sql, (key, number))?.map(CardId))
    }

    pub fn card_of_wait(&self, wait: WaitId) -> Result<Option<CardId>> {
        Ok(self
            .value("SELECT card FROM waits WHERE id = ?", [wait.0])?
            .map(CardId))
    }

    pub fn list_cards(&self, listing: &Listing) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE id > ?1 AND (?2 IS NULL OR project = ?2)
             AND (?3 IS NULL OR EXISTS
                 (SELECT 1 FROM members WHERE members.project = cards.project AND person = ?3))
             ORDER BY id LIMIT ?4",
            (
                listing.after.map_or(0, |id| id.0),
                listing.project.map(|id| id.0),
                listing.member.map(|id| id.0),
                listing.most,
            ),
        )
    }

    pub fn cards_in_motion(&self) -> Result<Vec<CardId>> {
        self.card_ids("SELECT id FROM cards WHERE in_motion", [])
    }

    pub fn cards_due(&self, now: Moment, most: usize) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE due <= ? ORDER BY due LIMIT ?",
            (now.0, most),
        )
    }

    pub fn next_due(&self) -> Result<Option<Moment>> {
        Ok(self
            .value("SELECT min(due) FROM cards WHERE due IS NOT NULL", [])?
            .map(Moment))
    }

    /// Longest waiting first.
    pub fn deferred_cards(&self) -> Result<Vec<(CardId, Uid)>> {
        self.owned("SELECT id, owner FROM cards WHERE deferred_since IS NOT NULL ORDER BY deferred_since, id")
    }

    pub fn cards_holding_places(&self) -> Result<Vec<(CardId, Uid)>> {
        self.owned("SELECT id, owner FROM cards WHERE holds_place")
    }

    pub fn count_cards(&self, owner: Uid) -> Result<usize> {
        Ok(self
            .value("SELECT count(*) FROM cards WHERE owner = ?", [owner.0])?
            .unwrap_or(0))
    }

    pub fn queued_bytes(&self, owner: Uid) -> Result<usize> {
        let sql = "SELECT sum(queued_bytes) FROM cards WHERE owner = ? AND queued_bytes > 0";
        Ok(self.value(sql, [owner.0])?.unwrap_or(0))
    }

    /// Whether anything stored here would be lost sight of if the CLI turned to another daemon.
    pub fn holds_waits(&self) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM waits) OR EXISTS (SELECT 1 FROM cards WHERE in_motion)";
        Ok(self.value(sql, [])?.unwrap_or(false))
    }

    /// Shows each monitor to `visit` in turn, so that they are never all in memory.
    pub fn each_monitor(&self, mut visit: impl FnMut(Uid, CardId, Monitor)) -> Result<()> {
        let sql = "SELECT waits.body, owner, card FROM waits JOIN cards ON cards.id = card
                   WHERE kind = 'monitor' ORDER BY waits.id";
        let visited = self.rows(sql, [], |row| {
            visit(Uid(row.get(1)?), CardId(row.get(2)?), document(row)?);
            Ok(())
        });
        visited.map(drop)
    }

    fn card_ids(&self, sql: &str, parameters: impl Params) -> Result<Vec<CardId>> {
        self.rows(sql, parameters, |row| Ok(CardId(row.get(0)?)))
    }

    fn owned(&self, sql: &str) -> Result<Vec<(CardId, Uid)>> {
        self.rows(sql, [], |row| Ok((CardId(row.get(0)?), Uid(row.get(1)?))))
    }
}
