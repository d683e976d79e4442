//! Waits of every kind, and the progress of the waits that a watcher serves.

use jiff::Timestamp;

use crate::model::card::{Card, Until};
use crate::model::ids::{CardId, Uid, WaitId};
use crate::model::wait::Wait;
use crate::model::wait::family::Family;
use crate::model::wait::source::{JobWorker, SourceProgress};
use crate::store::repair::records::{self, Table, decode};
use crate::store::{Result, Store, encode};

/// A wait that needs a watcher, or a job's worker.
#[derive(Debug)]
pub struct WatchedWait {
    pub id: WaitId,
    pub card: CardId,
    pub owner: Uid,
    pub kind: String,
    pub group: String,
    pub family: Family,
    pub job_worker: Option<JobWorker>,
}

impl WatchedWait {
    /// `None` for a wait that is no source.
    pub fn of(wait: &Wait, card: CardId, owner: Uid) -> Option<Self> {
        let source = wait.source()?;
        Some(Self {
            id: wait.id,
            card,
            owner,
            kind: source.kind.clone(),
            group: source.plan.group.clone(),
            family: source.plan.family,
            job_worker: source.job_worker.clone(),
        })
    }
}

impl Store {
    pub(super) fn load_waits(&self, card: &mut Card) -> Result<()> {
        let sql = "SELECT body, id FROM waits WHERE card = ? ORDER BY id";
        for wait in self.records(Table::Waits, sql, [card.id.0], records::wait)? {
            card.waits.push(wait);
        }
        Ok(())
    }

    pub(super) fn save_waits(&self, card: &Card, before: &Card) -> Result<()> {
        let has_ended = |old: &&Wait| card.waits.get(old.id).is_none();
        for ended in before.waits.iter().filter(has_ended) {
            self.execute("DELETE FROM waits WHERE id = ?", [ended.id.0])?;
        }
        let has_changed = |new: &&Wait| before.waits.get(new.id) != Some(new);
        for wait in card.waits.iter().filter(has_changed) {
            self.execute(
                "INSERT INTO waits VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
                 ON CONFLICT (id) DO UPDATE SET clock_time = ?5, body = ?7",
                (
                    wait.id.0,
                    card.id.0,
                    wait.trigger.kind(),
                    wait.card_watch().map(|watch| watch.target.0),
                    wait.clock_time().map(|time| time.as_millisecond()),
                    wait.source().map(|source| &source.plan.group),
                    encode(wait)?,
                    wait.event().map(|event| &event.name),
                ),
            )?;
            if let Some(group) = wait.card_group() {
                for member in group.cards() {
                    let sql = "INSERT OR IGNORE INTO awaited_cards VALUES (?, ?, ?)";
                    self.execute(sql, (member.0, wait.id.0, group.until == Until::Done))?;
                }
            }
        }
        Ok(())
    }

    pub fn wait(&self, id: WaitId) -> Result<Option<Wait>> {
        let sql = "SELECT body, id FROM waits WHERE id = ?";
        let mut found = self.records(Table::Waits, sql, [id.0], records::wait)?;
        Ok(found.pop())
    }

    /// The card that has this wait, or that still has its events or its settled record.
    pub fn card_of_wait(&self, wait: WaitId) -> Result<Option<CardId>> {
        let sql = "SELECT coalesce((SELECT card FROM waits WHERE id = ?1),
            (SELECT card FROM settled_actions WHERE wait = ?1),
            (SELECT card FROM ended_jobs WHERE wait = ?1),
            (SELECT card FROM events WHERE wait = ?1 AND wait > 0))";
        Ok(self.value(sql, [wait.0])?.map(CardId))
    }

    /// A page of a person's cards that have waits.
    pub fn cards_with_waits(
        &self,
        owner: Uid,
        after: Option<CardId>,
        limit: usize,
    ) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT id FROM cards WHERE owner = ? AND id > ?
             AND EXISTS (SELECT 1 FROM waits WHERE card = cards.id) ORDER BY id LIMIT ?",
            (owner.0, after.map_or(0, |card| card.0), limit),
        )
    }

    pub fn count_waits(&self) -> Result<usize> {
        self.count("SELECT count(*) FROM waits", [])
    }

    /// Calls `visit` for each monitor in turn, so that they are never all in memory. A monitor may
    /// be visited twice.
    pub fn each_monitor(&self, mut visit: impl FnMut(Uid, CardId, Wait)) -> Result<()> {
        let sql =
            "SELECT waits.body, waits.id, owner, card FROM waits JOIN cards ON cards.id = card
            WHERE kind = 'monitor' ORDER BY waits.id";
        let visited = self.records(Table::Waits, sql, [], |row| {
            visit(Uid(row.get(2)?), CardId(row.get(3)?), records::wait(row)?);
            Ok(())
        });
        visited.map(drop)
    }

    pub fn is_watched(&self, target: CardId) -> Result<bool> {
        let sql = "SELECT 1 FROM waits WHERE watched_card = ?1
            UNION ALL SELECT 1 FROM awaited_cards WHERE card = ?1 LIMIT 1";
        self.exists(sql, [target.0])
    }

    /// The card watches and groups that wait for a card, each with the card that armed it.
    pub fn watches_on(&self, target: CardId) -> Result<Vec<(CardId, Wait)>> {
        let sql = "SELECT body, id, card FROM waits WHERE id IN (SELECT id FROM waits WHERE watched_card = ?1
            UNION ALL SELECT wait FROM awaited_cards WHERE card = ?1) ORDER BY id";
        self.records(Table::Waits, sql, [target.0], |row| {
            Ok((CardId(row.get(2)?), records::wait(row)?))
        })
    }

    /// Whether `from` cannot be done before `to` is, by a chain of `done` watches and groups.
    pub fn waits_until_done(&self, from: CardId, to: CardId) -> Result<bool> {
        let sql = "WITH RECURSIVE reached (id) AS (SELECT ?1 UNION
                SELECT watched_card FROM reached CROSS JOIN waits INDEXED BY waits_by_card ON card = reached.id
                WHERE iif(json_valid(body), body ->> '$.trigger.card.until') = 'done'
                UNION SELECT awaited.card FROM reached
                CROSS JOIN waits INDEXED BY waits_by_card ON waits.card = reached.id
                CROSS JOIN awaited_cards AS awaited ON wait = waits.id WHERE until_done)
            SELECT 1 FROM reached WHERE id = ?2 LIMIT 1";
        self.exists(sql, (from.0, to.0))
    }

    /// The earliest time on the wall clock at which a timer fires.
    pub fn next_clock_time(&self) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(clock_time) FROM waits WHERE clock_time IS NOT NULL";
        let time = self.value(sql, [])?;
        Ok(time.and_then(|time| Timestamp::from_millisecond(time).ok()))
    }

    pub fn cards_with_clock_time_by(&self, time: Timestamp, limit: usize) -> Result<Vec<CardId>> {
        let sql = "SELECT card FROM waits WHERE clock_time <= ? ORDER BY clock_time LIMIT ?";
        self.card_ids(sql, (time.as_millisecond(), limit))
    }

    /// The cards with a cron timer whose next time was computed later than `time`.
    pub fn cards_with_cron_set_after(&self, time: Timestamp) -> Result<Vec<CardId>> {
        self.card_ids(
            "SELECT DISTINCT card FROM waits WHERE clock_time > ?1 * 1000
             AND unixepoch(iif(json_valid(body), body ->> '$.trigger.timer.next.cron.since')) > ?1",
            [time.as_second()],
        )
    }

    pub fn watched_waits(&self) -> Result<Vec<WatchedWait>> {
        let sql = "SELECT waits.body, waits.id, card, owner
            FROM waits CROSS JOIN cards ON cards.id = card WHERE watcher_group IS NOT NULL";
        let found = self.records(Table::Waits, sql, [], |row| {
            Ok(WatchedWait::of(
                &records::wait(row)?,
                CardId(row.get(2)?),
                Uid(row.get(3)?),
            ))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    pub fn source_progress(&self, wait: WaitId) -> Result<SourceProgress> {
        let sql = "SELECT body, wait FROM source_progress WHERE wait = ?";
        let mut found = self.records(Table::SourceProgress, sql, [wait.0], decode)?;
        Ok(found.pop().unwrap_or_default())
    }

    pub fn save_source_progress(&self, wait: WaitId, progress: &SourceProgress) -> Result<()> {
        self.execute(
            "REPLACE INTO source_progress VALUES (?, ?)",
            (wait.0, encode(progress)?),
        )
    }
}
