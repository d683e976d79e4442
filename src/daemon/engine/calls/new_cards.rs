//! Making a card, and its project if there is none.

use std::collections::BTreeSet;

use super::conversation::sender;
use super::outcome::{CallError, Reply};
use crate::api::calls::{Place, Run};
use crate::api::replies::ChangeKind;
use crate::daemon::engine::Engine;
use crate::model::access::Caller;
use crate::model::board::project::{Project, is_plain_absolute, is_within};
use crate::model::card::messages::check_message;
use crate::model::card::progress::Progress;
use crate::model::card::progress::message::{Message, Pause};
use crate::model::card::spending::SpendingLimits;
use crate::model::card::{Base, Card, Setup, Worktree};
use crate::model::delivery::outbox::Outbox;
use crate::model::environment::storable;
use crate::model::ids::Uid;
use crate::model::label::label;
use crate::model::limits::LABEL_CHARS;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::wait::list::Waits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// The card waits in a passive column until it is moved.
    Later,
    ProjectAgent,
    /// A conversation that is under way in a person's terminal.
    Adoption,
}

impl Engine {
    pub(crate) fn reply_with_new(&mut self, caller: Caller, run: Run, purpose: Purpose) -> Reply {
        let (card, project) = self.make_card(caller, run, purpose)?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn make_card(
        &mut self,
        caller: Caller,
        run: Run,
        purpose: Purpose,
    ) -> Result<(Card, Project), CallError> {
        check_place(&run.place)?;
        run.prompt.as_deref().map(check_message).transpose()?;
        let lead = self.calling_lead(caller, purpose)?;
        let owner = lead
            .as_ref()
            .map_or_else(|| caller.person("make a card"), |lead| Ok(lead.owner))?;
        (self.machine.can_run_as)(owner).map_err(Refusal::AccountNotPermitted)?;
        if self.store.count_cards(owner)? >= self.limits.people.cards {
            return Err(Refusal::CardLimit(self.limits.people.cards).into());
        }
        self.check_storage(owner)?;
        let mut setup = setup(&run, lead.as_ref())?;
        let is_project_agent = purpose == Purpose::ProjectAgent;
        setup.can_delegate |= is_project_agent;
        let untitled = if is_project_agent {
            "Project agent"
        } else {
            run.prompt.as_deref().unwrap_or(&setup.agent.name)
        };
        let title = label("title", run.title.as_deref(), untitled)?;
        let pause = run
            .at
            .map(|time| Pause::start_at(time, self.now))
            .transpose()?;

        let mut project = self.project_for_new_card(&run, owner, lead.as_ref())?;
        let column = match &run.column {
            Some(name) => project.columns.named(name)?,
            None => project
                .columns
                .first(matches!(purpose, Purpose::Run | Purpose::Adoption))?,
        };
        let column = column.clone();
        if let Some(agent) = project.agent.filter(|_| is_project_agent) {
            return Err(Refusal::ProjectAgentExists {
                key: project.key,
                agent,
            }
            .into());
        }
        project.last_card_number += 1;
        let mut card = Card {
            id: self.ids.card(),
            project: project.id,
            number: project.last_card_number,
            column: column.id,
            owner,
            title,
            created_at: self.now.wall,
            shelf: None,
            shared_with: BTreeSet::new(),
            lead: lead.as_ref().map(|lead| lead.id),
            draft: run.prompt,
            setup,
            progress: Progress::default(),
            outbox: Outbox::default(),
            waits: Waits::default(),
        };
        card.set_limits(run.limits.unwrap_or_default())?;
        project.agent = project.agent.or(is_project_agent.then_some(card.id));
        self.save_project(&project)?;
        self.store.save_card(&card, None, &card)?;
        self.feed.announce(&card, ChangeKind::Card);
        tracing::info!(
            card = card.id.0,
            "card {}: made by {}",
            card.id,
            self.names.of(owner)
        );

        let (origin, audience) = sender(caller, lead.as_ref(), run.automation);
        let ((), card) = self.apply(self.store.existing_card(card.id)?, |card, step| {
            card.progress.audience = audience.clone();
            card.progress.pause = pause;
            match purpose {
                Purpose::Run | Purpose::Later if column.active => {
                    card.enter(&column, (origin, audience), &project, step)
                }
                Purpose::Run | Purpose::ProjectAgent => match card.draft.take() {
                    Some(text) => card.send(Message::new(text, origin, audience), step),
                    None => Ok(()),
                },
                Purpose::Later | Purpose::Adoption => Ok(()),
            }
        })?;
        if let Some(lead) = lead {
            self.add_to_groups(lead.id, card.id)?;
        }
        Ok((card, project))
    }

    /// The caller's own card, if the caller is an agent. Refuses an agent that may not delegate.
    fn calling_lead(&self, caller: Caller, purpose: Purpose) -> Result<Option<Card>, CallError> {
        if caller.own_card().is_none() {
            return Ok(None);
        }
        let lead = self.access(caller).visible_card(None)?;
        if !lead.setup.can_delegate || purpose != Purpose::Run {
            return Err(Refusal::PersonOnly(
                "make a card, or let yours start some with --can-delegate",
            )
            .into());
        }
        self.check_delegation_limit(lead.id)?;
        Ok(Some(lead))
    }

    fn project_for_new_card(
        &mut self,
        run: &Run,
        owner: Uid,
        lead: Option<&Card>,
    ) -> Result<Project, CallError> {
        let mut project = match (lead, &run.project) {
            (Some(lead), _) => self.store.project(lead.project)?,
            (None, Some(key)) => self.access(Caller::Person(owner)).project_named(key)?,
            (None, None) => self.project_for(&run.place, owner)?,
        };
        let home = run.place.home();
        // Starting a card at the project's path implies accepting that path.
        if lead.is_none() && home.starts_with(&project.path) {
            project.accept_path(owner);
        }
        let own_path = project.path_for(owner).to_owned();
        let roots = lead.map_or_else(|| vec![own_path.clone()], |lead| lead.roots(&project));
        if !is_within(home, &roots) {
            return Err(Refusal::FolderOutsideProject {
                key: project.key,
                path: own_path,
            }
            .into());
        }
        Ok(project)
    }

    /// Refuses if the disk is nearly full, or the owner has too many bytes of undelivered events.
    pub(crate) fn check_storage(&mut self, owner: Uid) -> Result<(), CallError> {
        if !self.has_room() {
            return Err(Refusal::DiskFull.into());
        }
        if self.store.queued_bytes(owner)? > self.limits.people.stored_bytes {
            return Err(Refusal::StorageLimit(self.limits.people.stored_bytes).into());
        }
        Ok(())
    }
}

/// A delegated card gets its lead's agent and permissions, and nothing more.
fn setup(run: &Run, lead: Option<&Card>) -> Result<Setup, Refusal> {
    let mut setup = match (lead.map(|lead| &lead.setup), &run.agent) {
        (Some(own), asked) => {
            let is_other_agent = asked.as_ref().is_some_and(|asked| *asked != own.agent);
            if is_other_agent || run.can_delegate || (run.allow_monitors && !own.allow_monitors) {
                return Err(Refusal::DelegatedSetupDiffers);
            }
            Setup {
                can_delegate: false,
                limits: SpendingLimits::default(),
                ..own.clone()
            }
        }
        (None, Some(agent)) => Setup {
            agent: agent.clone(),
            directory: run.place.directory.clone(),
            worktree: None,
            worktrees: Vec::new(),
            environment: storable(run.environment.clone()),
            allow_monitors: run.allow_monitors,
            can_delegate: run.can_delegate,
            base: None,
            limits: SpendingLimits::default(),
        },
        (None, None) => return Err(Refusal::Invalid("name the card's agent".into())),
    };
    setup.agent.check()?;
    setup.directory = run.place.directory.clone();
    run.base.iter().try_for_each(Base::check)?;
    setup.base = run.base.clone();
    let path = run.place.worktree.clone();
    setup.worktree = path
        .clone()
        .zip(run.branch.as_deref())
        .map(|(path, branch)| Worktree {
            path,
            branch: shorten(branch, LABEL_CHARS),
        });
    setup.worktrees = path
        .into_iter()
        .filter(|_| setup.worktree.is_none())
        .collect();
    Ok(setup)
}

fn check_place(place: &Place) -> Result<(), Refusal> {
    let roots: Vec<_> = place
        .repository
        .iter()
        .chain(&place.worktree)
        .cloned()
        .collect();
    let is_inside = match place.repository {
        Some(_) => is_within(&place.directory, &roots),
        None => is_plain_absolute(&place.directory),
    };
    if is_inside && roots.iter().all(|root| is_plain_absolute(root)) {
        return Ok(());
    }
    Err(Refusal::Invalid(
        "give absolute paths without `..`, with the directory inside the repository or worktree"
            .into(),
    ))
}
