//! Placing a caller, by its uid, its ancestors and its claim, and finding the cards that it may use.

use super::calls::sessions::Seated;
use super::changes::Loaded;
use super::workers::{Duty, Worker};
use super::{Engine, Fault, Peer, Surroundings};
use crate::api::replies::Mode;
use crate::model::access::{Caller, Denial};
use crate::model::board::project::Project;
use crate::model::card::Card;
use crate::model::card::reference::CardRef;
use crate::model::delivery::notification::Audience;
use crate::model::environment::{Environment, SAVED_FILE, WAITS_SAVED_FILE};
use crate::model::ids::{CardId, Uid, WaitId};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::wait::WaitKind;
use crate::model::wait::run::digest;

const THREAD_UNNAMED: &str = "this command comes from Codex, and does not say from which thread. \
    Leave CODEX_THREAD_ID as it is, and have the person run `stib setup codex`";

fn agent_of(worker: &Worker) -> Result<Caller, Refusal> {
    let card = worker.label.card;
    match worker.duty {
        Duty::Host(project) => Ok(Caller::Agent { card, project }),
        _ => Err(Refusal::InsideMonitor),
    }
}

/// To whom a wait belongs that `caller` arms on `card`.
pub fn audience(caller: Caller, card: &Card) -> Audience {
    match caller {
        Caller::Person(person) => Audience::of(person),
        Caller::Agent { .. } => card.progress.audience.clone(),
    }
}

/// The variables of a wait: the card's, and over them the caller's. Another person's folders and
/// sockets are of no use to the owner, so theirs do not count.
pub fn environment_for(caller: Caller, card: &Card, mut callers: Environment) -> Environment {
    let mut environment = card.setup.environment.clone();
    if !matches!(caller, Caller::Person(person) if person != card.owner) {
        let file = callers.remove(SAVED_FILE);
        environment.extend(callers);
        environment.extend(file.map(|file| (WAITS_SAVED_FILE.into(), file)));
    }
    environment
}

/// The variables of a wait that an agent may arm with no approval. Its programs run outside the
/// agent's sandbox, so the agent has no say in them.
pub fn environment_for_unasked(caller: Caller, card: &Card, callers: Environment) -> Environment {
    match caller {
        Caller::Person(_) => environment_for(caller, card, callers),
        Caller::Agent { .. } => card.setup.environment.clone(),
    }
}

impl Engine {
    pub(super) fn identify(&self, peer: &Peer) -> Result<Caller, Fault> {
        let Surroundings { mode, user, .. } = self.surroundings;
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
            .find_map(|process| self.workers.terminals.get(process));
        let session = match (terminal, &peer.claim.session) {
            (Some(Seated::Alone(card, project)), _) => Some((*card, *project)),
            (_, Some(conversation)) => self.store.card_of_conversation(peer.uid, conversation)?,
            (Some(Seated::Shared(_)), None) => {
                return Err(Refusal::Forbidden(THREAD_UNNAMED.into()).into());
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
                Ok(agent_of(
                    self.workers
                        .all()
                        .find(is_named)
                        .ok_or(Refusal::NonceUnknown)?,
                )?)
            }
        }
    }

    pub(super) fn resolve(&self, reference: &str) -> Result<Option<CardId>, Fault> {
        Ok(match reference.parse()? {
            CardRef::Id(id) => Some(id),
            CardRef::Numbered { key, number } => self.store.card_numbered(&key, number)?,
        })
    }

    /// The card that has this wait. An id is enough for a person, since no two are alike.
    pub(super) fn card_with(
        &self,
        caller: Caller,
        card: Option<&str>,
        (kind, id): (WaitKind, WaitId),
    ) -> Result<Loaded, Fault> {
        let holder = self.store.card_of_wait(id)?;
        let holder = holder.or(self.store.card_of_settled_actions(id)?);
        let found = match (card, holder.or(caller.own_card())) {
            (Some(_), _) => Some(self.visible(caller, card)?),
            (None, Some(card)) => self.visible_by_id(caller, card)?,
            (None, None) => None,
        };
        Ok(found.ok_or(Refusal::WaitNotFound(kind, id))?.0)
    }

    pub(super) fn user_named(&self, name: &str) -> Result<Uid, Refusal> {
        let (name, uid_of) = (name.trim(), self.surroundings.uid_of);
        let found = uid_of(name).or_else(|| uid_of(&name.to_lowercase()));
        // A number names a member whose account has been removed.
        let found = found.or_else(|| name.parse().ok().map(Uid));
        found.ok_or_else(|| Refusal::UserNotFound(shorten(name, 40)))
    }

    /// The card that `reference` names, or else the caller's own. One that the caller may not see
    /// is refused as if it did not exist.
    pub(super) fn visible(
        &self,
        caller: Caller,
        reference: Option<&str>,
    ) -> Result<(Loaded, Project), Fault> {
        let id = match reference {
            None => Some(caller.own_card().ok_or(Refusal::CardRequired)?),
            Some(reference) => self.resolve(reference)?,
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
