//! The three kinds of wait, and what is kept of Actions watches beside them.

use jiff::Timestamp;
use rusqlite::ToSql;
use serde::Serialize;
use serde_json::Value;

use crate::model::card::Card;
use crate::model::ids::{CardId, Uid, WaitId};
use crate::model::limits::SETTLED_ACTIONS;
use crate::model::wait::card_watch::Watch;
use crate::model::wait::command::Monitor;
use crate::model::wait::source::{ActionsProgress, ActionsWatch};
use crate::store::repair::records::{self, Table, Wait, document};
use crate::store::{Result, Store, json};

impl Store {
    pub(crate) fn load_waits(&self, card: &mut Card) -> Result<()> {
        let sql = "SELECT body, id, kind FROM waits WHERE card = ? ORDER BY id";
        for wait in self.records(Table::Waits, sql, [card.id.0], records::wait)? {
            match wait {
                Wait::Monitor(monitor) => card.monitors.push(monitor),
                Wait::Watch(watch) => card.watches.push(watch),
                Wait::Actions(watch) => card.actions.push(watch),
            }
        }
        Ok(())
    }

    pub(crate) fn save_waits(&self, card: &Card, before: &Card) -> Result<()> {
        for (ended, _) in before
            .waits()
            .filter(|old| card.waits().all(|kept| kept != *old))
        {
            self.execute("DELETE FROM waits WHERE id = ?", [ended.0])?;
        }
        for monitor in card
            .monitors
            .iter()
            .filter(|new| !before.monitors.contains(new))
        {
            self.save_wait((monitor.id, card.id), ("monitor", &None::<i64>), monitor)?;
        }
        for watch in card
            .watches
            .iter()
            .filter(|new| !before.watches.contains(new))
        {
            self.save_wait((watch.id, card.id), ("watch", &watch.target.0), watch)?;
        }
        for watch in card
            .actions
            .iter()
            .filter(|new| !before.actions.contains(new))
        {
            self.save_wait(
                (watch.id, card.id),
                ("actions", &watch.spec.target_key),
                watch,
            )?;
        }
        Ok(())
    }

    fn save_wait(
        &self,
        (id, card): (WaitId, CardId),
        (kind, target): (&str, &dyn ToSql),
        wait: &impl Serialize,
    ) -> Result<()> {
        self.execute(
            "INSERT INTO waits VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET body = ?5",
            (id.0, card.0, kind, target, json(wait)?),
        )
    }

    pub fn card_of_wait(&self, wait: WaitId) -> Result<Option<CardId>> {
        Ok(self
            .value("SELECT card FROM waits WHERE id = ?", [wait.0])?
            .map(CardId))
    }

    pub fn count_waits(&self) -> Result<usize> {
        Ok(self.value("SELECT count(*) FROM waits", [])?.unwrap_or(0))
    }

    /// Shows each monitor to `visit` in turn, so that they are never all in memory. One may be
    /// shown twice.
    pub fn each_monitor(&self, mut visit: impl FnMut(Uid, CardId, Monitor)) -> Result<()> {
        let sql =
            "SELECT waits.body, waits.id, owner, card FROM waits JOIN cards ON cards.id = card
                   WHERE kind = 'monitor' ORDER BY waits.id";
        let visited = self.records(Table::Waits, sql, [], |row| {
            visit(
                Uid(row.get(2)?),
                CardId(row.get(3)?),
                records::monitor(row)?,
            );
            Ok(())
        });
        visited.map(drop)
    }

    pub fn is_watched(&self, target: CardId) -> Result<bool> {
        let sql = "SELECT 1 FROM waits WHERE kind = 'watch' AND target = ? LIMIT 1";
        Ok(self.value::<i64>(sql, [target.0])?.is_some())
    }

    /// The watches on a card, each with the card that armed it.
    pub fn watches_on(&self, target: CardId) -> Result<Vec<(CardId, Watch)>> {
        let sql =
            "SELECT body, id, card FROM waits WHERE kind = 'watch' AND target = ? ORDER BY id";
        self.records(Table::Waits, sql, [target.0], |row| {
            Ok((CardId(row.get(2)?), records::watch(row)?))
        })
    }

    /// Whether `from` cannot be done before `to` is, by a chain of `done` watches.
    pub fn waits_until_done(&self, from: CardId, to: CardId) -> Result<bool> {
        let sql = "WITH RECURSIVE reached (id) AS (SELECT ?1 UNION
                       SELECT target FROM reached CROSS JOIN waits INDEXED BY waits_by_card ON card = reached.id
                       WHERE kind = 'watch' AND iif(json_valid(body), body ->> 'until') = 'done')
                   SELECT 1 FROM reached WHERE id = ?2 LIMIT 1";
        Ok(self.value::<i64>(sql, (from.0, to.0))?.is_some())
    }

    /// Each person's targets on GitHub.
    pub fn actions_targets(&self) -> Result<Vec<(Uid, String)>> {
        let sql = "SELECT DISTINCT owner, target FROM waits JOIN cards ON cards.id = card
                   WHERE kind = 'actions' AND target IS NOT NULL";
        self.rows(sql, [], |row| Ok((Uid(row.get(0)?), row.get(1)?)))
    }

    /// One person's watches on one target, oldest first.
    pub fn actions_watches(
        &self,
        owner: Uid,
        target_key: &str,
    ) -> Result<Vec<(CardId, ActionsWatch)>> {
        let sql = "SELECT waits.body, waits.id, card FROM waits CROSS JOIN cards ON cards.id = card
                   WHERE kind = 'actions' AND target = ? AND owner = ? ORDER BY waits.id";
        self.records(Table::Waits, sql, (target_key, owner.0), |row| {
            Ok((CardId(row.get(2)?), records::actions_watch(row)?))
        })
    }

    /// How far a watch has come, and since when.
    pub fn actions_progress(&self, wait: WaitId) -> Result<(ActionsProgress, Option<Timestamp>)> {
        let mut found = self.records(
            Table::ActionsProgress,
            "SELECT body, wait, changed_at FROM actions_progress WHERE wait = ?",
            [wait.0],
            |row| {
                Ok((
                    document(row)?,
                    Timestamp::from_millisecond(row.get(2)?).ok(),
                ))
            },
        )?;
        Ok(found.pop().unwrap_or_default())
    }

    pub fn save_actions_progress(
        &self,
        wait: WaitId,
        progress: &ActionsProgress,
        at: Timestamp,
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO actions_progress VALUES (?, ?, ?)",
            (wait.0, at.as_millisecond(), json(progress)?),
        )
    }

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

    /// A card's lately settled records, newest first, or only that of `wait`.
    pub fn settled_actions(&self, card: CardId, wait: Option<WaitId>) -> Result<Vec<Value>> {
        self.records(
            Table::SettledActions,
            "SELECT body, id FROM settled_actions WHERE card = ?1 AND (?2 IS NULL OR wait = ?2) ORDER BY id DESC",
            (card.0, wait.map(|id| id.0)),
            records::object,
        )
    }

    pub fn card_of_settled_actions(&self, wait: WaitId) -> Result<Option<CardId>> {
        Ok(self
            .card_ids("SELECT card FROM settled_actions WHERE wait = ?", [wait.0])?
            .pop())
    }
}
