//! Identifying a caller by its uid, its ancestor processes and its own claim.

use super::terminals::TerminalCards;
use super::{Worker, WorkerKind};
use crate::api::replies::Mode;
use crate::daemon::engine::calls::outcome::CallError;
use crate::daemon::engine::inputs::{MachineInfo, Peer};
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::digest::digest;
use crate::model::ids::{Uid, WaitId};
use crate::model::refusal::Refusal;

fn agent_of(worker: &Worker) -> Result<Caller, Refusal> {
    let card = worker.label.card;
    match worker.kind {
        WorkerKind::Host(project) => Ok(Caller::Agent { card, project }),
        WorkerKind::Job(_) => Err(Refusal::InsideJob),
        _ => Err(Refusal::InsideMonitor),
    }
}

impl Engine {
    /// If `peer` is a process of a job: the agent of the job's card as a caller, and the job's id.
    pub(crate) fn calling_job(&self, peer: &Peer) -> Result<Option<(Caller, WaitId)>, CallError> {
        let mut ancestors = peer.ancestry.iter().flatten();
        let worker = ancestors.find_map(|process| self.workers.of_process(process));
        let Some(Worker {
            kind: WorkerKind::Job(id),
            label,
            ..
        }) = worker
        else {
            return Ok(None);
        };
        // A job that is being stopped may have outlived its card.
        let card = self.store.card(label.card)?.ok_or(Refusal::InsideJob)?.card;
        let agent = Caller::Agent {
            card: card.id,
            project: card.project,
        };
        Ok(Some((agent, *id)))
    }
    pub(crate) fn identify(&self, peer: &Peer) -> Result<Caller, CallError> {
        let MachineInfo { mode, user, .. } = self.machine;
        if mode != Mode::System && peer.uid != user && peer.uid != Uid::ROOT {
            return Err(Refusal::NotThisDaemonsUser.into());
        }
        let ancestry = peer.ancestry.as_ref().ok_or(Refusal::CallerUnseen)?;
        let nonce_hash = peer.claim.nonce.as_ref().map(|nonce| digest(&[nonce]));
        if let Some(worker) = ancestry
            .iter()
            .find_map(|process| self.workers.of_process(process))
        {
            let agent = agent_of(worker)?;
            let is_own = nonce_hash.is_none_or(|hash| hash == worker.nonce_hash);
            return Ok(is_own.then_some(agent).ok_or(Refusal::NonceUnknown)?);
        }
        let terminal = ancestry
            .iter()
            .find_map(|process| self.terminals.get(process));
        let session = match (terminal, &peer.claim.session) {
            (Some(TerminalCards::One(card, project)), _) => Some((*card, *project)),
            (_, Some(conversation)) => self.store.card_of_conversation(peer.uid, conversation)?,
            (Some(TerminalCards::Shared(_)), None) => {
                return Err(Refusal::CodexThreadUnnamed.into());
            }
            (None, None) => None,
        };
        // A session may have inherited the nonce of a card that it has nothing to do with.
        match (session, nonce_hash.filter(|_| peer.claim.session.is_none())) {
            (Some((card, project)), _) => Ok(Caller::Agent { card, project }),
            (None, None) => Ok(Caller::Person(peer.uid)),
            (None, Some(hash)) => {
                let is_named =
                    |worker: &&Worker| worker.nonce_hash == hash && worker.label.owner == peer.uid;
                let worker = self.workers.all().find(is_named);
                Ok(agent_of(worker.ok_or(Refusal::NonceUnknown)?)?)
            }
        }
    }
}
