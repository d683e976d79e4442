//! Placing a caller, by its uid, its ancestors and its nonce, and finding the cards that it may use.

use std::collections::{BTreeMap, HashMap};

use super::changes::Loaded;
use super::{Engine, Fault, Peer, Surroundings};
use crate::api::replies::Mode;
use crate::api::workers::Role;
use crate::launch::Label;
use crate::model::access::{Caller, Denial};
use crate::model::card::Card;
use crate::model::ids::{CardId, ProcessId, ProjectId, Uid, WaitId, WorkerId};
use crate::model::project::Project;
use crate::model::reference::CardRef;
use crate::model::refusal::Refusal;
use crate::model::run::digest;
use crate::model::text::shorten;

#[derive(Debug, Clone)]
pub struct Worker {
    pub label: Label,
    pub duty: Duty,
    pub process: Option<ProcessId>,
    nonce_hash: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Runner(WaitId),
    Host(ProjectId),
}

impl Worker {
    pub fn host(card: &Card, worker: WorkerId) -> Self {
        Self::new(
            Role::Host,
            worker,
            (card.owner, card.id),
            Duty::Host(card.project),
        )
    }

    pub fn runner(of: (Uid, CardId), monitor: WaitId, worker: WorkerId) -> Self {
        Self::new(Role::Runner, worker, of, Duty::Runner(monitor))
    }

    fn new(role: Role, worker: WorkerId, (owner, card): (Uid, CardId), duty: Duty) -> Self {
        Self {
            label: Label {
                role,
                worker,
                owner,
                card,
            },
            duty,
            process: None,
            nonce_hash: String::new(),
        }
    }
}

/// The workers that have been started and are not yet gone.
#[derive(Debug, Default)]
pub struct Workers {
    by_id: BTreeMap<WorkerId, Worker>,
    by_process: HashMap<ProcessId, WorkerId>,
}

impl Workers {
    pub fn get(&self, id: WorkerId) -> Option<&Worker> {
        self.by_id.get(&id)
    }

    pub fn insert(&mut self, worker: Worker) {
        self.by_process
            .extend(worker.process.map(|process| (process, worker.label.worker)));
        self.by_id.insert(worker.label.worker, worker);
    }

    pub fn identify(&mut self, id: WorkerId, process: ProcessId, nonce_hash: String) {
        if let Some(worker) = self.remove(id) {
            let process = Some(process);
            self.insert(Worker {
                process,
                nonce_hash,
                ..worker
            });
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

impl Engine {
    pub(super) fn identify(&self, peer: &Peer) -> Result<Caller, Refusal> {
        let Surroundings { mode, user, .. } = self.surroundings;
        if mode != Mode::System && peer.uid != user && peer.uid != Uid::ROOT {
            return Err(Refusal::NotThisDaemonsUser);
        }
        let ancestry = peer.ancestry.as_ref().ok_or(Refusal::CallerUnseen)?;
        let ancestor = ancestry
            .iter()
            .find_map(|process| self.workers.get(*self.workers.by_process.get(process)?));
        let nonce_hash = peer.nonce.as_ref().map(|nonce| digest(&[nonce]));
        let worker = match (ancestor, nonce_hash) {
            (None, None) => return Ok(Caller::Person(peer.uid)),
            (Some(worker), Some(hash))
                if worker.label.role == Role::Host && worker.nonce_hash != hash =>
            {
                None
            }
            (Some(worker), _) => Some(worker),
            (None, Some(hash)) => (self.workers.all())
                .find(|worker| worker.nonce_hash == hash && worker.label.owner == peer.uid),
        };
        match worker.map(|worker| (worker.duty, worker.label.card)) {
            Some((Duty::Host(project), card)) => Ok(Caller::Agent { card, project }),
            Some((Duty::Runner(_), _)) => Err(Refusal::InsideMonitor),
            None => Err(Refusal::NonceUnknown),
        }
    }

    /// The card that `reference` names, or else the caller's own. One that the caller may not see
    /// is refused as if it did not exist.
    pub(super) fn visible(
        &self,
        caller: Caller,
        reference: Option<&str>,
    ) -> Result<(Loaded, Project), Fault> {
        let id = match reference.map(str::parse).transpose()? {
            None => Some(caller.own_card().ok_or(Refusal::CardRequired)?),
            Some(CardRef::Id(id)) => Some(id),
            Some(CardRef::Numbered { key, number }) => self.store.card_numbered(&key, number)?,
        };
        let found = id
            .map(|id| self.visible_by_id(caller, id))
            .transpose()?
            .flatten();
        Ok(found
            .ok_or_else(|| Refusal::CardNotFound(shorten(reference.unwrap_or_default(), 40)))?)
    }

    pub(super) fn visible_by_id(
        &self,
        caller: Caller,
        id: CardId,
    ) -> Result<Option<(Loaded, Project)>, Fault> {
        let Some(loaded) = self.find(id)? else {
            return Ok(None);
        };
        let project = self.store.project(loaded.card.project)?;
        Ok(caller.sees(&project).then_some((loaded, project)))
    }

    pub(super) fn manageable(
        &self,
        caller: Caller,
        reference: Option<&str>,
    ) -> Result<(Loaded, Project), Fault> {
        let (loaded, project) = self.visible(caller, reference)?;
        self.check_manages(caller, &loaded.card)?;
        Ok((loaded, project))
    }

    pub(super) fn check_manages(&self, caller: Caller, card: &Card) -> Result<(), Refusal> {
        caller.may_manage(card).map_err(|denial| match denial {
            Denial::OtherCard { own } => Refusal::SelfScope(own),
            Denial::NotOwner => Refusal::NotOwner {
                card: card.id,
                owner: self.name(card.owner),
            },
        })
    }

    pub(super) fn name(&self, person: Uid) -> String {
        let mut names = self.names.borrow_mut();
        names
            .entry(person)
            .or_insert_with(|| (self.surroundings.name_of)(person))
            .clone()
    }
}
