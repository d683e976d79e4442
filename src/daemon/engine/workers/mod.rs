//! The workers that have been started and are not yet gone.

pub mod callers;
pub mod listeners;
mod notifications;
pub mod one_shot;
pub mod reports;
pub mod terminals;

use std::collections::{BTreeMap, HashMap};

use super::inputs::{Output, Outputs};
use crate::api::workers::Role;
use crate::launch::Label;
use crate::model::card::Card;
use crate::model::ids::{CardId, ProcessId, ProjectId, Uid, WaitId, WorkerId};

#[derive(Debug, Clone)]
pub struct Worker {
    pub label: Label,
    pub kind: WorkerKind,
    pub process: Option<ProcessId>,
    pub nonce_hash: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkerKind {
    Runner(WaitId),
    Job(WaitId),
    Host(ProjectId),
    Watcher(Role),
    OneShot,
    /// With the id of its notification.
    Listener(i64),
}

impl Worker {
    pub fn host(card: &Card, worker: WorkerId) -> Self {
        let is_relay = card.progress.host.iter().any(|host| host.is_relay);
        let mut host = Self::new(
            WorkerKind::Host(card.project),
            worker,
            (card.owner, card.id),
        );
        if is_relay {
            host.label.role = Role::Relay;
        }
        host
    }

    pub fn new(kind: WorkerKind, worker: WorkerId, (owner, card): (Uid, CardId)) -> Self {
        let role = match kind {
            WorkerKind::Runner(_) => Role::Runner,
            WorkerKind::Job(_) => Role::Job,
            WorkerKind::Host(_) => Role::Host,
            WorkerKind::Watcher(role) => role,
            WorkerKind::OneShot => Role::OneShot,
            WorkerKind::Listener(_) => Role::Listener,
        };
        Self {
            label: Label {
                role,
                worker,
                owner,
                card,
            },
            kind,
            process: None,
            nonce_hash: String::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Workers {
    by_id: BTreeMap<WorkerId, Worker>,
    by_process: HashMap<ProcessId, WorkerId>,
}

impl Workers {
    pub fn get(&self, id: WorkerId) -> Option<&Worker> {
        self.by_id.get(&id)
    }

    pub fn of_process(&self, process: &ProcessId) -> Option<&Worker> {
        self.get(*self.by_process.get(process)?)
    }

    pub fn launch(&mut self, worker: Worker, outputs: &mut Outputs) {
        outputs.0.push(Output::Launch(worker.label));
        self.insert(worker);
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Worker> {
        self.all()
            .filter(|worker| matches!(worker.kind, WorkerKind::Host(_)))
    }

    pub fn insert(&mut self, worker: Worker) {
        self.by_process
            .extend(worker.process.map(|process| (process, worker.label.worker)));
        self.by_id.insert(worker.label.worker, worker);
    }

    pub fn identify(&mut self, id: WorkerId, process: ProcessId, nonce_hash: String) {
        if let Some(mut worker) = self.remove(id) {
            (worker.process, worker.nonce_hash) = (Some(process), nonce_hash);
            self.insert(worker);
        }
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker> {
        let worker = self.by_id.remove(&id)?;
        worker
            .process
            .and_then(|process| self.by_process.remove(&process));
        Some(worker)
    }

    pub fn all(&self) -> impl Iterator<Item = &Worker> {
        self.by_id.values()
    }
}
