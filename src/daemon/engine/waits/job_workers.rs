//! Which worker runs which job, and when a new job's worker is launched.

use std::collections::{BTreeMap, BTreeSet};

use crate::daemon::engine::workers::{Worker, WorkerKind};
use crate::model::ids::{CardId, Ids, WaitId, WorkerId};
use crate::store::tables::waits::WatchedWait;

#[derive(Debug)]
struct Job {
    wait: WatchedWait,
    worker: Option<WorkerId>,
    last_line: String,
    is_over: bool,
}

#[derive(Debug, Default)]
pub struct JobWorkers {
    jobs: BTreeMap<WaitId, Job>,
    unlaunched: BTreeSet<WaitId>,
    /// The workers of jobs that have ended, until all of their processes are gone.
    stopping: BTreeMap<WorkerId, WatchedWait>,
}

impl JobWorkers {
    pub fn has(&self, id: WaitId) -> bool {
        self.jobs.contains_key(&id)
    }

    /// Adds a job, which is launched unless it has a worker on record.
    pub fn add(&mut self, wait: WatchedWait) {
        let worker = wait.job_worker.as_ref().map(|recorded| recorded.worker);
        self.unlaunched.extend(worker.is_none().then_some(wait.id));
        self.jobs.insert(
            wait.id,
            Job {
                wait,
                worker,
                last_line: String::new(),
                is_over: false,
            },
        );
    }

    /// Removes a job, and returns its worker for dismissal.
    pub fn remove(&mut self, id: WaitId) -> Option<WorkerId> {
        self.unlaunched.remove(&id);
        let job = self.jobs.remove(&id)?;
        self.stopping.insert(job.worker?, job.wait);
        job.worker
    }

    /// Forgets a worker that is gone. Returns its job's card if the job had not ended.
    pub fn worker_gone(&mut self, id: WaitId, worker: WorkerId) -> Option<CardId> {
        self.stopping.remove(&worker);
        let card = self.card_served_by(id, worker)?;
        self.jobs.remove(&id);
        Some(card)
    }

    pub fn serving(&self, id: WaitId) -> Option<(WorkerId, CardId)> {
        let job = self.jobs.get(&id)?;
        Some((job.worker?, job.wait.card))
    }

    /// The job's card, if `worker` is the one that runs it.
    pub fn card_served_by(&self, id: WaitId, worker: WorkerId) -> Option<CardId> {
        let (own, card) = self.serving(id)?;
        (own == worker).then_some(card)
    }

    /// The workers to launch now. A job waits for a stopping one with the same command, which may
    /// still hold a port or a lock.
    pub fn start_due(&mut self, ids: &mut Ids) -> Vec<Worker> {
        let mut workers = Vec::new();
        self.unlaunched.retain(|id| {
            let Some(Job { wait, worker, .. }) = self.jobs.get_mut(id) else {
                return false;
            };
            let is_held = (self.stopping.values())
                .any(|old| (old.card, &old.group) == (wait.card, &wait.group));
            if !is_held {
                let worker = *worker.insert(ids.worker());
                workers.push(Worker::new(
                    WorkerKind::Job(*id),
                    worker,
                    (wait.owner, wait.card),
                ));
            }
            is_held
        });
        workers
    }

    /// The last line of a job that has a worker. Empty if it has written none.
    pub fn last_line(&self, id: WaitId) -> Option<&str> {
        Some(&self.jobs.get(&id)?.last_line)
    }

    /// Whether the job's command may still be running.
    pub fn is_running(&self, id: WaitId) -> bool {
        self.jobs.get(&id).is_some_and(|job| !job.is_over)
    }

    pub fn set_over(&mut self, id: WaitId) {
        if let Some(job) = self.jobs.get_mut(&id) {
            job.is_over = true;
        }
    }

    pub fn set_last_line(&mut self, id: WaitId, line: String) {
        if let Some(job) = self.jobs.get_mut(&id) {
            job.last_line = line;
        }
    }
}
