//! Making a card, and its project if there is none.

use std::path::Path;

use super::calls::Reply;
use super::{Engine, Fault};
use crate::api::calls::{Place, Run};
use crate::model::access::Caller;
use crate::model::card::{Card, Progress, Setup};
use crate::model::environment::carried;
use crate::model::ids::Uid;
use crate::model::outbox::Outbox;
use crate::model::project::{Project, is_plain_absolute, key_candidates, lies_within};
use crate::model::refusal::Refusal;
use crate::model::text::label;
use crate::model::turns::check_message;

impl Engine {
    pub(super) fn run(&mut self, caller: Caller, run: Run) -> Reply {
        let owner = caller.person("start another card")?;
        (self.surroundings.can_run_as)(owner).map_err(Refusal::AccountNotPermitted)?;
        run.prompt.as_deref().map(check_message).transpose()?;
        run.agent.check()?;
        check_place(&run.place)?;
        let title = label(
            "title",
            run.title.as_deref(),
            run.prompt.as_deref().unwrap_or(&run.agent.name),
        )?;
        if self.store.count_cards(owner)? >= self.limits.people.cards {
            return Err(Refusal::CardLimit(self.limits.people.cards).into());
        }
        self.check_storage(owner)?;

        let mut project = self.project_for(&run.place, owner)?;
        let column = project.first_active_column()?;
        project.last_card_number += 1;
        let card = Card {
            id: self.ids.card(),
            project: project.id,
            number: project.last_card_number,
            column,
            owner,
            title,
            created_at: self.now.wall,
            setup: Setup {
                agent: run.agent,
                directory: run.place.directory,
                worktrees: run.place.worktree.into_iter().collect(),
                environment: carried(run.environment),
                allow_monitors: run.allow_monitors,
                can_delegate: false,
            },
            progress: Progress::default(),
            outbox: Outbox::default(),
            monitors: Vec::new(),
        };
        self.store.save_project(&project)?;
        self.store.save_card(&card, None, &[])?;
        tracing::info!(
            card = card.id.0,
            "card {}: made by {}",
            card.id,
            self.name(owner)
        );
        let ((), card) = self.update(self.load(card.id)?, |card, _| {
            card.progress.messages.extend(run.prompt)
        })?;
        self.reply_with(&card, &project)
    }

    /// Refuses to take on more while there is no room for it.
    pub(super) fn check_storage(&mut self, owner: Uid) -> Result<(), Fault> {
        if !self.has_room() {
            return Err(Refusal::StorageFailed("the disk is nearly full".into()).into());
        }
        if self.store.queued_bytes(owner)? > self.limits.people.stored_bytes {
            return Err(Refusal::StorageLimit(self.limits.people.stored_bytes).into());
        }
        Ok(())
    }

    /// A repository is its own project. A plain folder belongs to the person's nearest one above.
    fn project_for(&mut self, place: &Place, person: Uid) -> Result<Project, Fault> {
        let home = place.repository.as_ref().unwrap_or(&place.directory);
        let levels = if place.repository.is_some() {
            1
        } else {
            usize::MAX
        };
        for folder in home.ancestors().take(levels) {
            let projects = self.store.projects_at(folder)?;
            if let Some(own) = projects
                .into_iter()
                .find(|project| project.members.contains(&person))
            {
                return Ok(own);
            }
        }
        match self.store.projects_at(home)?.first() {
            Some(other) if !place.owned => Err(Fault::Refused(Refusal::NotMember {
                key: other.key.clone(),
                owner: self.name(other.creator),
            })),
            _ => self.new_project(home, person),
        }
    }

    fn new_project(&mut self, path: &Path, creator: Uid) -> Result<Project, Fault> {
        let mut keys = key_candidates(path);
        loop {
            let key = keys.next().unwrap_or_default();
            if self.store.project_with_key(&key)?.is_none() {
                return Ok(Project::new(self.ids.project(), key, path.into(), creator));
            }
        }
    }
}

fn check_place(place: &Place) -> Result<(), Refusal> {
    let roots: Vec<_> = place
        .repository
        .iter()
        .chain(&place.worktree)
        .cloned()
        .collect();
    let is_inside = match place.repository {
        Some(_) => lies_within(&place.directory, &roots),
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
