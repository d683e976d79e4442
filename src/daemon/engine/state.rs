//! The engine's state: the store, and the parts that live only in memory. A part does not know the
//! engine, and is passed only what it uses.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use super::batch::Batch;
use super::calls::access::Access;
use super::calls::held::HeldCalls;
use super::disk::Disk;
use super::feed::Feed;
use super::inputs::{AccountCheck, MachineInfo};
use super::names::Names;
use super::transcripts::Transcripts;
use super::views::Views;
use super::waits::job_workers::JobWorkers;
use super::waits::watchers::Watchers;
use super::workers::Workers;
use super::workers::listeners::Listeners;
use super::workers::one_shot::OneShotTasks;
use super::workers::terminals::Terminals;
use crate::model::access::Caller;
use crate::model::ids::{CardId, Ids};
use crate::model::limits::Limits;
use crate::model::time::{Moment, Now};
use crate::model::wait::schedule::Schedule;
use crate::store::{Store, StoreError};

pub struct Engine {
    pub(super) store: Store,
    pub(super) limits: Arc<Limits>,
    pub(super) machine: MachineInfo,
    pub(super) started_at: Timestamp,
    /// The time of the current batch.
    pub(super) now: Now,
    pub(super) ids: Ids,
    pub(super) batch: Batch,

    pub(super) schedule: Schedule,
    pub(super) watchers: Watchers,
    pub(super) jobs: JobWorkers,
    pub(super) workers: Workers,
    pub(super) terminals: Terminals,
    pub(super) one_shot_tasks: OneShotTasks,
    pub(super) listeners: Listeners,
    pub(super) held_calls: HeldCalls,
    pub(super) feed: Feed,
    pub(super) transcripts: Transcripts,
    pub(super) disk: Disk,
    pub(super) names: Names,

    /// The earliest stored deadlines, on the steady clock and on the wall clock.
    pub(super) next_due: Option<Moment>,
    pub(super) next_clock_time: Option<Timestamp>,
    /// When to resume from the store: at startup, after a reload, and after a store failure.
    pub(super) resume_at: Option<Moment>,
    /// The cards whose work is still to be resumed.
    pub(super) unresumed: BTreeSet<CardId>,
    pub(super) pruned_at: Option<Moment>,
    pub(super) is_summary_stale: bool,
}

impl Engine {
    pub fn new(
        store: Store,
        limits: Limits,
        machine: MachineInfo,
        now: Now,
    ) -> Result<Self, StoreError> {
        let mut engine = Self {
            ids: Ids {
                stored: store.counters()?,
                last_worker: machine.random,
            },
            names: Names::new(machine.name_of, machine.uid_of),
            store,
            limits: Arc::new(limits),
            machine,
            started_at: now.wall,
            now,
            batch: Batch::default(),
            schedule: Schedule::default(),
            watchers: Watchers::default(),
            jobs: JobWorkers::default(),
            workers: Workers::default(),
            terminals: Terminals::default(),
            one_shot_tasks: OneShotTasks::default(),
            listeners: Listeners::default(),
            held_calls: HeldCalls::default(),
            feed: Feed::new(now.wall),
            transcripts: Transcripts::default(),
            disk: Disk::new(now.steady),
            next_due: None,
            next_clock_time: None,
            resume_at: Some(now.steady),
            unresumed: BTreeSet::new(),
            pruned_at: None,
            is_summary_stale: true,
        };
        engine.names.add_removed_accounts(&engine.store)?;
        engine.load_from_store()?;
        Ok(engine)
    }

    /// Returns the store as a crash would leave it, for tests.
    pub fn into_store(self) -> Store {
        self.store
    }

    /// Takes new settings. The next batch applies them to what is under way.
    pub fn reload(&mut self, limits: Limits, can_run_as: AccountCheck) {
        self.limits = Arc::new(limits);
        self.machine.can_run_as = can_run_as;
        self.batch.slot_freed = true;
        self.pruned_at = None;
        self.schedule.mark_runners_outdated();
        self.resume_at = Some(self.now.steady);
    }

    /// The files in the state folder that the next batch restores if they are deleted.
    pub fn guarded_files(&self) -> Vec<PathBuf> {
        self.store.guarded_files()
    }

    pub(super) fn views(&self) -> Views<'_> {
        Views {
            store: &self.store,
            limits: &self.limits,
            names: &self.names,
            schedule: &self.schedule,
            jobs: &self.jobs,
            now: self.now,
            is_disk_full: self.disk.is_full(),
        }
    }

    pub(super) fn access(&self, caller: Caller) -> Access<'_> {
        Access {
            store: &self.store,
            names: &self.names,
            caller,
        }
    }

    /// Whether the disk has room for anything new to start.
    pub(super) fn has_room(&mut self) -> bool {
        self.disk.has_room(&self.store, self.now.steady)
    }
}
