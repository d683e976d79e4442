//! The daemon's side of a job: one worker is given its command, and no other ever is.

use serde::Deserialize;

use crate::api::workers::{Down, JobOrder};
use crate::daemon::engine::state::Engine;
use crate::daemon::engine::workers::{Worker, WorkerKind};
use crate::model::card::Card;
use crate::model::card::progress::host::WorkerExit;
use crate::model::delivery::event::EventKind;
use crate::model::ids::{ProcessId, WaitId, WorkerId};
use crate::model::wait::source::{
    Finished, JobLog, JobWorker, SourceProgress, SourceStatus, Update,
};
use crate::model::wait::{Trigger, Wait};
use crate::store::StoreError;
use crate::store::tables::waits::WatchedWait;

impl Engine {
    /// Takes up a stored wait of a source. A job's worker from this boot may still be running.
    pub(crate) fn load_source(&mut self, wait: WatchedWait) {
        let recorded = wait.job_worker.as_ref();
        let Some(recorded) = recorded.filter(|recorded| recorded.boot == self.machine.boot) else {
            self.track_source(wait);
            return;
        };
        let worker = Worker::new(
            WorkerKind::Job(wait.id),
            recorded.worker,
            (wait.owner, wait.card),
        );
        self.workers.insert(Worker {
            process: Some(recorded.process),
            ..worker
        });
        self.jobs.add(wait);
    }

    /// Returns whether the worker is still wanted.
    pub(crate) fn job_connected(
        &mut self,
        id: WaitId,
        worker: WorkerId,
        process: ProcessId,
    ) -> Result<bool, StoreError> {
        let Some(card) = self.jobs.card_served_by(id, worker) else {
            return Ok(false);
        };
        // After its first update the worker is known to have its order.
        let Some(watch) = self.watch_order(id)?.filter(|order| order.seq == 0) else {
            return Ok(true);
        };
        let boot = self.machine.boot.clone();
        let (timeout_ms, card) = self.update(self.store.existing_card(card)?, |card, _| {
            let wait = card.waits.get_mut(id)?;
            if let Trigger::Source(job) = &mut wait.trigger {
                job.job_worker = Some(JobWorker {
                    worker,
                    boot,
                    process,
                });
            }
            Some(wait.expiry?.after_ms)
        })?;
        let roots = card.roots(&self.store.project(card.project)?);
        self.batch.outputs.send(
            worker,
            Down::Job(JobOrder {
                watch,
                roots,
                timeout_ms,
            }),
        );
        Ok(true)
    }

    pub(crate) fn job_worker_gone(
        &mut self,
        id: WaitId,
        worker: WorkerId,
        exit: WorkerExit,
    ) -> Result<(), StoreError> {
        let Some(card) = self.jobs.worker_gone(id, worker) else {
            return Ok(());
        };
        let stored = self.store.existing_card(card)?;
        let Some(wait) = stored.card.waits.get(id) else {
            return Ok(());
        };
        let has_had_order = wait.job().is_some_and(|job| job.job_worker.is_some());
        let why = match exit {
            _ if has_had_order => return self.serve_source(&stored.card, wait),
            WorkerExit::NeverStarted(why) => why,
            _ => "its worker ended".into(),
        };
        let update = Update {
            wait: id,
            seq: 1,
            events: vec![(EventKind::Notice, format!("{why}. Start it again"))],
            notices: Vec::new(),
            checkpoint: Default::default(),
            status: SourceStatus::default(),
            finished: Some(Finished::Impossible),
        };
        self.store_update(stored, SourceProgress::default(), update.sanitized())
    }

    pub(crate) fn log_of_running_job(&self, id: WaitId) -> Result<Option<JobLog>, StoreError> {
        let log = JobLog::deserialize(self.store.source_progress(id)?.details);
        Ok(log.ok().filter(|log| log.is_of(id)))
    }

    /// Remembers the log of a wait that has just ended, if it was a job.
    pub(super) fn record_ended_job(&self, card: &Card, wait: &Wait) -> Result<(), StoreError> {
        if wait.job().is_some()
            && let Some(log) = self.log_of_running_job(wait.id)?
        {
            self.store
                .save_ended_job(card.id, wait.id, &log, self.now.wall)?;
        }
        Ok(())
    }
}
