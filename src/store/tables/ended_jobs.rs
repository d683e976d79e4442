//! Where the logs of jobs that have ended are.

use jiff::Timestamp;

use crate::model::ids::{CardId, WaitId};
use crate::model::wait::source::JobLog;
use crate::store::{Result, Store};

/// How many of a card's jobs are remembered, the oldest being forgotten first.
const KEPT_JOBS: usize = 1000;

impl Store {
    pub fn save_ended_job(
        &self,
        card: CardId,
        wait: WaitId,
        log: &JobLog,
        at: Timestamp,
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO ended_jobs VALUES (?, ?, ?, ?, ?)",
            (
                wait.0,
                card.0,
                at.as_millisecond(),
                &log.log,
                log.kept_bytes,
            ),
        )?;
        self.execute(
            "DELETE FROM ended_jobs WHERE card = ?1 AND wait <=
             (SELECT wait FROM ended_jobs WHERE card = ?1 ORDER BY wait DESC LIMIT 1 OFFSET ?2)",
            (card.0, KEPT_JOBS),
        )
    }

    pub fn ended_job(&self, card: CardId, wait: WaitId) -> Result<Option<JobLog>> {
        let sql = "SELECT log, kept_bytes FROM ended_jobs WHERE wait = ? AND card = ?";
        let mut found = self.rows(sql, (wait.0, card.0), |row| {
            Ok(JobLog {
                log: row.get(0)?,
                kept_bytes: row.get(1)?,
            })
        })?;
        Ok(found.pop())
    }

    pub fn prune_ended_jobs(&self, before: Timestamp) -> Result<()> {
        self.execute(
            "DELETE FROM ended_jobs WHERE ended_at < ?",
            [before.as_millisecond()],
        )
    }
}
