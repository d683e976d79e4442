//! The calls that list cards, move them, change them and take them off the board.

use std::path::PathBuf;

use super::outcome::{CallError, Reply, reply};
use crate::api::calls::CardSettings;
use crate::api::replies::CardPage;
use crate::daemon::engine::batch::CrossCardEffect;
use crate::daemon::engine::{CallId, Engine};
use crate::model::access::Caller;
use crate::model::agent::Origin;
use crate::model::board::project::Project;
use crate::model::card::{Card, Shelf};
use crate::model::delivery::notification::Audience;
use crate::model::ids::{CardId, Uid};
use crate::model::label::label;
use crate::model::refusal::Refusal;
use crate::store::{Listing, StoredCard};

const CARDS_PER_PAGE: usize = 200;

impl Engine {
    pub(crate) fn list_cards(
        &self,
        caller: Caller,
        key: Option<&str>,
        after: Option<CardId>,
        with_shelved: bool,
    ) -> Reply {
        let project = key
            .map(|key| self.access(caller).project_named(key))
            .transpose()?
            .map(|project| project.id);
        let (member, project) = match caller {
            Caller::Person(person) => (Some(person).filter(|person| *person != Uid::ROOT), project),
            Caller::Agent { project: own, .. } => (None, Some(own)),
        };
        let most = CARDS_PER_PAGE;
        let ids = self.store.list_cards(&Listing {
            member,
            project,
            after,
            most,
            with_shelved,
        })?;
        let next = ids.last().copied().filter(|_| ids.len() == most);
        let mut cards = Vec::new();
        for id in ids {
            let found = self.access(caller).visible_by_id(id)?;
            cards.extend(found.map(|(stored, project)| self.views().card(&stored.card, &project)));
        }
        reply(CardPage { cards, next })
    }

    /// Loads a card for a change that only a person who manages it may make.
    fn changeable_card(
        &self,
        caller: Caller,
        reference: &str,
    ) -> Result<(StoredCard, Project, Uid), CallError> {
        let person = caller.person("move, change or remove a card")?;
        let (stored, project) = self.access(caller).manageable_card(Some(reference))?;
        Ok((stored, project, person))
    }

    pub(crate) fn move_card(
        &mut self,
        call: CallId,
        caller: Caller,
        card: &str,
        column: &str,
    ) -> Reply {
        let (stored, project, person) = self.changeable_card(caller, card)?;
        let column = project.columns.named(column)?;
        let by = (Origin::Person, Audience::of(person));
        let ((), card) = self.apply(stored, |card, step| {
            card.move_to(column, by, &project, step)
        })?;

        self.reply_once_ended(call, card, &project)
    }

    pub(crate) fn shelve_card(
        &mut self,
        call: CallId,
        caller: Caller,
        card: &str,
        shelf: Shelf,
    ) -> Reply {
        let (stored, project, _) = self.changeable_card(caller, card)?;
        let reason = format!("the card was {shelf}");
        let ((), card) = self.update(stored, |card, step| card.shelve(shelf, &reason, step))?;
        self.reply_once_ended(call, card, &project)
    }

    pub(crate) fn restore_card(&mut self, caller: Caller, card: &str) -> Reply {
        let (stored, project, _) = self.changeable_card(caller, card)?;
        let ((), card) = self.update(stored, |card, _| card.shelf = None)?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn delete_card(&mut self, call: CallId, caller: Caller, card: &str) -> Reply {
        let (stored, ..) = self.changeable_card(caller, card)?;
        let (card, project) = self.erase_card(stored)?;
        self.reply_once_ended(call, card, &project)
    }

    /// Deletes a card, and returns its last state and its project.
    pub(crate) fn erase_card(&mut self, stored: StoredCard) -> Result<(Card, Project), CallError> {
        let (id, mut project) = (stored.card.id, self.store.project(stored.card.project)?);
        self.held_calls
            .refuse(id, |_| true, &mut self.batch.outputs);
        let ((), card) = self.update(stored, |card, step| {
            card.shelve(Shelf::Trashed, "the card was deleted", step)
        })?;

        let mut last = card.as_watched(&project, self.now.steady, &self.limits);
        last.gone = Some("deleted".into());
        self.batch.queue_final_state(last);
        if project.agent.take_if(|agent| *agent == id).is_some() {
            self.save_project(&project)?;
        }
        self.feed.announce_deletion(&card, &self.store)?;
        self.store.delete_card(id)?;
        // Its budget of wakes no longer holds back the cards that it has started.
        self.batch
            .cross_card_effects
            .push_back(CrossCardEffect::BudgetRenewed(id));
        self.transcripts.delete(id);
        tracing::info!(card = id.0, "card {id}: deleted");
        Ok((card, project))
    }

    pub(crate) fn set_card(&mut self, caller: Caller, card: &str, settings: CardSettings) -> Reply {
        let (stored, project, _) = self.changeable_card(caller, card)?;
        let ((), card) = self.apply(stored, |card, step| {
            if let Some(title) = &settings.title {
                card.title = label("title", Some(title), &card.title)?;
            }
            if card.lead.is_some() && settings.can_delegate == Some(true) {
                return Err(Refusal::NestedDelegation);
            }
            if let Some(limits) = settings.limits {
                card.set_limits(limits)?;
            }
            if settings.forget_always == Some(true) {
                card.forget_rules();
            }
            let setup = &mut card.setup;
            if let Some(agent) = settings.agent {
                setup.replace_agent(agent)?;
            }
            setup.allow_monitors = settings.allow_monitors.unwrap_or(setup.allow_monitors);
            setup.can_delegate = settings.can_delegate.unwrap_or(setup.can_delegate);
            settings
                .at
                .map_or(Ok(()), |time| card.reschedule_start(time, step))
        })?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn share_card(
        &mut self,
        caller: Caller,
        card: &str,
        user: &str,
        is_shared: bool,
    ) -> Reply {
        let (stored, project, person) = self.changeable_card(caller, card)?;
        let (other, owner) = (self.names.uid(user)?, stored.card.owner);
        let is_leaving_share = !is_shared && other == person;
        if ![owner, Uid::ROOT].contains(&person) && !is_leaving_share {
            return Err(Refusal::OnlyOwnerShares(self.names.of(owner)).into());
        }
        if is_shared && !project.members.contains(&other) {
            return Err(Refusal::MemberNotFound(self.names.of(other)).into());
        }
        let ((), card) = self.update(stored, |card, _| {
            card.shared_with.remove(&other);
            card.shared_with
                .extend((is_shared && other != owner).then_some(other));
        })?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn attach_worktree(
        &mut self,
        caller: Caller,
        card: &str,
        directory: PathBuf,
        is_attached: bool,
    ) -> Reply {
        let (stored, project, _) = self.changeable_card(caller, card)?;
        let ((), card) = self.apply(stored, |card, _| {
            card.attach_worktree(directory, is_attached)
        })?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn reset_project_agent(&mut self, call: CallId, caller: Caller, key: &str) -> Reply {
        let project = self.access(caller).project_named(key)?;
        let agent = project
            .agent
            .ok_or(Refusal::ProjectAgentNotFound(project.key))?;
        let (stored, project, _) = self.changeable_card(caller, &agent.to_string())?;
        if stored.card.progress.terminal.is_some() {
            return Err(Refusal::OpenInTerminal.into());
        }
        let ((), card) = self.update(stored, Card::reset)?;
        self.reply_once_ended(call, card, &project)
    }
}
