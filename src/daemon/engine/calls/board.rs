//! The calls that list cards, move them, change them and take them off the board.

use std::path::PathBuf;

use super::{Reply, reply};
use crate::api::calls::CardSettings;
use crate::api::replies::{CardPage, ChangeKind};
use crate::daemon::engine::changes::Loaded;
use crate::daemon::engine::consequences::Consequence;
use crate::daemon::engine::{CallId, Engine, Fault};
use crate::model::access::Caller;
use crate::model::board::project::Project;
use crate::model::card::messages::Origin;
use crate::model::card::{Card, Shelf};
use crate::model::delivery::notification::Audience;
use crate::model::ids::{CardId, Uid, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::text::label;
use crate::model::wait::watched_card::Sighting;
use crate::store::Listing;

const CARDS_A_PAGE: usize = 200;

impl Engine {
    pub(crate) fn list_cards(
        &self,
        caller: Caller,
        key: Option<&str>,
        after: Option<CardId>,
        with_shelved: bool,
    ) -> Reply {
        let project = key
            .map(|key| self.project_named(caller, key))
            .transpose()?
            .map(|project| project.id);
        let (member, project) = match caller {
            Caller::Person(person) => (Some(person).filter(|person| *person != Uid::ROOT), project),
            Caller::Agent { project: own, .. } => (None, Some(own)),
        };
        let most = CARDS_A_PAGE;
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
            let found = self.visible_by_id(caller, id)?;
            cards.extend(found.map(|(loaded, project)| self.card_view(&loaded.card, &project)));
        }
        reply(CardPage { cards, next })
    }

    /// A card that the caller, who must be a person, may change.
    fn changeable(&self, caller: Caller, reference: &str) -> Result<(Loaded, Project, Uid), Fault> {
        let person = caller.person("move, change or remove a card")?;
        let (loaded, project) = self.manageable(caller, Some(reference))?;
        Ok((loaded, project, person))
    }

    /// The workers that run a card's monitors.
    pub(crate) fn runners_of(&self, card: &Card) -> Vec<WorkerId> {
        let runner = |id| self.schedule.slot(id)?.runner;
        card.monitors
            .iter()
            .filter_map(|monitor| runner(monitor.id))
            .collect()
    }

    pub(crate) fn move_card(
        &mut self,
        call: CallId,
        caller: Caller,
        card: &str,
        column: &str,
    ) -> Reply {
        let (loaded, project, person) = self.changeable(caller, card)?;
        let (column, by) = (
            project.columns.named(column)?,
            (Origin::Person, Audience::of(person)),
        );
        let mut runners = self.runners_of(&loaded.card);
        let card = self
            .apply(loaded, |card, step| {
                card.move_to(column, by, &project, step)
            })?
            .1;
        runners.retain(|_| card.monitors.is_empty());
        self.reply_once_ended(call, card, &project, runners)
    }

    pub(crate) fn shelve_card(
        &mut self,
        call: CallId,
        caller: Caller,
        card: &str,
        shelf: Shelf,
    ) -> Reply {
        let (loaded, project, _) = self.changeable(caller, card)?;
        let (runners, reason) = (
            self.runners_of(&loaded.card),
            format!("the card was {shelf}"),
        );
        let card = self
            .update(loaded, |card, step| card.shelve(shelf, &reason, step))?
            .1;
        self.reply_once_ended(call, card, &project, runners)
    }

    pub(crate) fn restore_card(&mut self, caller: Caller, card: &str) -> Reply {
        let (loaded, project, _) = self.changeable(caller, card)?;
        let card = self.update(loaded, |card, _| card.shelf = None)?.1;
        self.reply_with(&card, &project)
    }

    pub(crate) fn delete_card(&mut self, call: CallId, caller: Caller, card: &str) -> Reply {
        let (loaded, ..) = self.changeable(caller, card)?;
        let runners = self.runners_of(&loaded.card);
        let (card, project) = self.erase_card(loaded)?;
        self.reply_once_ended(call, card, &project, runners)
    }

    /// Returns the card as it was last, and its project.
    pub(crate) fn erase_card(&mut self, loaded: Loaded) -> Result<(Card, Project), Fault> {
        let (id, mut project) = (loaded.card.id, self.store.project(loaded.card.project)?);
        self.refuse_waiters(id, |_| true);
        let card = self
            .update(loaded, |card, step| {
                card.shelve(Shelf::Trashed, "the card was deleted", step)
            })?
            .1;

        let mut last = Sighting::of(&card, &project, self.now.steady, &self.limits);
        last.gone = Some("deleted".into());
        self.pending
            .consequences
            .retain(|next| !matches!(next, Consequence::Seen(seen) if seen.card == id));
        self.pending
            .consequences
            .push_back(Consequence::Seen(Box::new(last)));
        if project.agent.take_if(|agent| *agent == id).is_some() {
            self.save_project(&project)?;
        }
        self.store.delete_card(id)?;
        self.pending.deleted.push(id);
        self.announce(&card, ChangeKind::Deleted);
        tracing::info!(card = id.0, "card {id}: deleted");
        Ok((card, project))
    }

    pub(crate) fn set_card(&mut self, caller: Caller, card: &str, settings: CardSettings) -> Reply {
        let (loaded, project, _) = self.changeable(caller, card)?;
        let ((), card) = self.apply(loaded, |card, step| {
            if let Some(title) = &settings.title {
                card.title = label("title", Some(title), &card.title)?;
            }
            if card.lead.is_some() && settings.can_delegate == Some(true) {
                return Err(Refusal::Forbidden("a delegated card cannot delegate in turn. Start a card of your own with --can-delegate".into()));
            }
            let setup = &mut card.setup;
            setup.allow_monitors = settings.allow_monitors.unwrap_or(setup.allow_monitors);
            setup.can_delegate = settings.can_delegate.unwrap_or(setup.can_delegate);
            settings.at.map_or(Ok(()), |time| card.reschedule_start(time, step))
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
        let (loaded, project, person) = self.changeable(caller, card)?;
        let (other, owner) = (self.user_named(user)?, loaded.card.owner);
        let gives_up_own = !is_shared && other == person;
        if ![owner, Uid::ROOT].contains(&person) && !gives_up_own {
            return Err(Refusal::Forbidden(format!(
                "only its owner says who shares a card. Ask {}",
                self.name(owner)
            ))
            .into());
        }
        if is_shared && !project.members.contains(&other) {
            return Err(Refusal::MemberNotFound(self.name(other)).into());
        }
        let ((), card) = self.update(loaded, |card, _| {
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
        let (loaded, project, _) = self.changeable(caller, card)?;
        let card = self
            .apply(loaded, |card, _| {
                card.attach_worktree(directory, is_attached)
            })?
            .1;
        self.reply_with(&card, &project)
    }

    pub(crate) fn reset_project_agent(&mut self, call: CallId, caller: Caller, key: &str) -> Reply {
        let project = self.project_named(caller, key)?;
        let agent = project
            .agent
            .ok_or(Refusal::ProjectAgentNotFound(project.key))?;
        let (loaded, project, _) = self.changeable(caller, &agent.to_string())?;
        if loaded.card.progress.terminal.is_some() {
            return Err(Refusal::Invalid(
                "the conversation is open in a terminal. Close it first".into(),
            )
            .into());
        }
        let runners = self.runners_of(&loaded.card);
        let card = self.update(loaded, Card::reset)?.1;
        self.reply_once_ended(call, card, &project, runners)
    }
}
