//! What an admin sees and changes of a running engine, and the pruning of its past.

use std::path::PathBuf;
use std::sync::Arc;

use super::workers::Duty;
use super::{AccountCheck, Engine};
use crate::model::ids::Uid;
use crate::model::limits::Limits;
use crate::model::text::count;
use crate::model::time::DAY;
use crate::store::StoreError;

impl Engine {
    /// Takes new settings. The next batch applies them to what is under way.
    pub fn reload(&mut self, limits: Limits, can_run_as: AccountCheck) {
        self.limits = Arc::new(limits);
        self.surroundings.can_run_as = can_run_as;
        self.pending.place_freed = true;
        self.pruned_at = None;
        self.schedule.outdate_runners();
        self.resume_at = Some(self.now.steady);
    }

    /// The files of the state folder that the next batch puts back, should they be deleted.
    pub fn guarded_files(&self) -> Vec<PathBuf> {
        self.store.guarded_files()
    }

    pub(super) fn set_aside_files(&self, viewer: Uid) -> Vec<String> {
        let files = self.store.set_aside_files(viewer);
        (files.iter().map(|file| file.display().to_string())).collect()
    }

    /// One line on the load, with nothing of any person's in it. `None` if nothing was written
    /// since it was last given.
    pub fn take_summary(&mut self) -> Option<String> {
        if !std::mem::take(&mut self.summary_is_stale) {
            return None;
        }
        let agents = self
            .workers
            .all()
            .filter(|worker| matches!(worker.duty, Duty::Host(_)))
            .count();
        let disk = self
            .room_check_at
            .map_or("", |_| "; the disk is nearly full");
        let waits = self.store.count_waits().ok()?;
        let set_aside = match self.store.set_aside_files(Uid::ROOT).len() {
            0 => String::new(),
            files => format!("; {} set aside", count(files, "file")),
        };
        Some(format!(
            "{} armed, {}{disk}{set_aside}",
            count(waits, "wait"),
            count(agents, "live agent")
        ))
    }

    /// Runs at the start and then at most daily, when the daemon is awake for something else.
    pub(super) fn prune(&mut self) -> Result<(), StoreError> {
        if self.pruned_at.is_some_and(|at| at + DAY > self.now.steady) {
            return Ok(());
        }
        self.pruned_at = Some(self.now.steady);
        let Some(before) = self
            .limits
            .retention
            .logs
            .and_then(|span| self.now.wall.checked_sub(span).ok())
        else {
            return Ok(());
        };
        for card in self.store.transcripts_older_than(before) {
            if self.store.is_done(card)? {
                self.pending.deleted.push(card);
            }
        }
        self.store.prune_history(before)
    }
}
