//! Finding the cards and projects that a caller may see or change.

use super::outcome::CallError;
use crate::daemon::engine::names::Names;
use crate::model::access::{Caller, Denial};
use crate::model::board::project::Project;
use crate::model::card::Card;
use crate::model::card::reference::CardRef;
use crate::model::ids::{CardId, WaitId};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::wait::family::Family;
use crate::store::{Store, StoredCard};

pub struct Access<'a> {
    pub store: &'a Store,
    pub names: &'a Names,
    pub caller: Caller,
}

impl Access<'_> {
    pub fn resolve(&self, reference: &str) -> Result<Option<CardId>, CallError> {
        Ok(match reference.parse()? {
            CardRef::Id(id) => Some(id),
            CardRef::Numbered { key, number } => self.store.card_numbered(&key, number)?,
        })
    }

    /// The card that `reference` names, or else the caller's own. A card that the caller may not see
    /// is refused as if it did not exist.
    pub fn visible(&self, reference: Option<&str>) -> Result<(StoredCard, Project), CallError> {
        let id = match reference {
            None => Some(self.caller.own_card().ok_or(Refusal::CardRequired)?),
            Some(reference) => self.resolve(reference)?,
        };
        let found = id.map(|id| self.visible_by_id(id)).transpose()?.flatten();
        Ok(found
            .ok_or_else(|| Refusal::CardNotFound(shorten(reference.unwrap_or_default(), 40)))?)
    }

    pub fn visible_card(&self, reference: Option<&str>) -> Result<Card, CallError> {
        Ok(self.visible(reference)?.0.card)
    }

    pub fn visible_by_id(&self, id: CardId) -> Result<Option<(StoredCard, Project)>, CallError> {
        let Some(stored) = self.store.card(id)? else {
            return Ok(None);
        };
        let project = self.store.project(stored.card.project)?;
        Ok(self.caller.sees(&project).then_some((stored, project)))
    }

    pub fn manageable_card(
        &self,
        reference: Option<&str>,
    ) -> Result<(StoredCard, Project), CallError> {
        let (stored, project) = self.visible(reference)?;
        self.check_manages(&stored.card)?;
        Ok((stored, project))
    }

    pub fn check_manages(&self, card: &Card) -> Result<(), Refusal> {
        self.caller.may_manage(card).map_err(|denial| match denial {
            Denial::OtherCard { own } => Refusal::SelfScope(own),
            Denial::NotOwner => Refusal::NotOwner {
                card: card.id,
                owner: self.names.of(card.owner),
            },
        })
    }

    /// The card that has this wait. A person need not name the card, since wait ids are unique. The
    /// family chooses the refusal's code.
    pub fn card_with(
        &self,
        card: Option<&str>,
        family: Family,
        id: WaitId,
    ) -> Result<StoredCard, CallError> {
        let holder = self.store.card_of_wait(id)?.or(self.caller.own_card());
        let found = match (card, holder) {
            (Some(_), _) => Some(self.visible(card)?),
            (None, Some(card)) => self.visible_by_id(card)?,
            (None, None) => None,
        };
        Ok(found.ok_or(Refusal::WaitNotFound(family, id))?.0)
    }

    pub fn project_named(&self, key: &str) -> Result<Project, CallError> {
        let project = self.store.project_with_key(&key.trim().to_uppercase())?;
        let seen = project.filter(|project| self.caller.sees(project));
        Ok(seen.ok_or_else(|| Refusal::ProjectNotFound(shorten(key, 40)))?)
    }
}
