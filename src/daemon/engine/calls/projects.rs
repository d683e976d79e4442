//! The calls on projects, their members and their columns.

use std::path::{Path, PathBuf};

use super::outcome::{CallError, Reply, reply};
use crate::api::calls::Place;
use crate::api::replies::{OneProject, Projects};
use crate::daemon::engine::Engine;
use crate::model::access::Caller;
use crate::model::board::columns::ColumnSettings;
use crate::model::board::project::{Project, check_path, key_candidates, parse_key};
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::store::StoreError;

impl Engine {
    fn changeable_project(&self, caller: Caller, key: &str) -> Result<(Project, Uid), CallError> {
        let person = caller.person("change a project")?;
        Ok((self.access(caller).project_named(key)?, person))
    }

    pub(crate) fn save_project(&mut self, project: &Project) -> Result<(), StoreError> {
        self.feed.announce_project(project.id, None);
        self.store.save_project(project)
    }

    fn save_and_reply(&mut self, project: &Project, person: Uid) -> Reply {
        self.save_project(project)?;
        reply(OneProject {
            project: self.views().project(project, person),
        })
    }

    pub(crate) fn list_projects(&self, caller: Caller, person: Uid) -> Reply {
        let projects = match caller {
            Caller::Agent { project, .. } => vec![self.store.project(project)?],
            Caller::Person(_) => self
                .store
                .projects_of(Some(person).filter(|person| *person != Uid::ROOT))?,
        };
        let projects = projects
            .iter()
            .map(|project| self.views().project(project, person))
            .collect();
        reply(Projects { projects })
    }

    /// A repository is its own project. A plain folder belongs to the person's nearest one above.
    pub(crate) fn project_for(&mut self, place: &Place, person: Uid) -> Result<Project, CallError> {
        let levels = if place.repository.is_some() {
            1
        } else {
            usize::MAX
        };
        for folder in place.home().ancestors().take(levels) {
            if let Some(own) = self.own_project_at(folder, person)? {
                return Ok(own);
            }
        }
        self.new_project(None, place, person)
    }

    fn own_project_at(&self, folder: &Path, person: Uid) -> Result<Option<Project>, StoreError> {
        let mut projects = self.store.projects_at(folder)?.into_iter();
        Ok(projects.find(|project| project.members.contains(&person)))
    }

    fn new_project(
        &mut self,
        key: Option<&str>,
        place: &Place,
        creator: Uid,
    ) -> Result<Project, CallError> {
        let home = place.home();
        if let Some(other) = self
            .store
            .projects_at(home)?
            .first()
            .filter(|_| !place.owned)
        {
            return Err(Refusal::NotMember {
                key: other.key.clone(),
                owner: self.names.of(other.creator),
            }
            .into());
        }
        if self.store.count_projects(creator)? >= self.limits.people.projects {
            return Err(Refusal::ProjectLimit(self.limits.people.projects).into());
        }
        let mut candidates = key_candidates(home);
        let key = loop {
            match self.free_key(key.unwrap_or(&candidates.next().unwrap_or_default())) {
                Err(CallError::Refused(Refusal::KeyTaken(_))) if key.is_none() => {}
                chosen => break chosen?,
            }
        };
        Ok(Project::new(self.ids.project(), key, home.into(), creator))
    }

    fn free_key(&self, typed: &str) -> Result<String, CallError> {
        let key = parse_key(typed)?;
        match self.store.project_with_key(&key)? {
            None => Ok(key),
            Some(_) => Err(Refusal::KeyTaken(key).into()),
        }
    }

    fn check_no_project_at(&self, path: &Path, person: Uid) -> Result<(), CallError> {
        match self.own_project_at(path, person)? {
            None => Ok(()),
            Some(own) => Err(Refusal::FolderIsProject(own.key).into()),
        }
    }

    pub(crate) fn create_project(
        &mut self,
        caller: Caller,
        key: Option<&str>,
        place: &Place,
    ) -> Reply {
        let person = caller.person("make a project")?;
        check_path(place.home())?;
        self.check_no_project_at(place.home(), person)?;
        self.check_storage(person)?;
        let project = self.new_project(key, place, person)?;
        self.save_and_reply(&project, person)
    }

    pub(crate) fn set_project(
        &mut self,
        caller: Caller,
        key: &str,
        new_key: Option<&str>,
        path: Option<PathBuf>,
    ) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        if let Some(key) = new_key.filter(|key| !key.trim().eq_ignore_ascii_case(&project.key)) {
            project.key = self.free_key(key)?;
        }
        if let Some(path) = path {
            if path != project.path {
                self.check_no_project_at(&path, person)?;
            }
            project.set_path(path, person)?;
        }
        self.save_and_reply(&project, person)
    }

    pub(crate) fn accept_project(&mut self, caller: Caller, key: &str) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        project.accept_path(person);
        project.columns.accept_prompts(person);
        self.save_and_reply(&project, person)
    }

    fn check_says_who_belongs(&self, project: &Project, person: Uid) -> Result<(), Refusal> {
        if [project.creator, Uid::ROOT].contains(&person) {
            return Ok(());
        }
        Err(Refusal::OnlyCreatorSetsMembers {
            creator: self.names.of(project.creator),
            key: project.key.clone(),
        })
    }

    pub(crate) fn add_member(&mut self, caller: Caller, key: &str, user: &str) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        self.check_says_who_belongs(&project, person)?;
        project.add_member(self.names.uid(user)?)?;
        self.save_and_reply(&project, person)
    }

    pub(crate) fn remove_member(&mut self, caller: Caller, key: &str, user: &str) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        let leaver = self.names.uid(user)?;
        if leaver != person {
            self.check_says_who_belongs(&project, person)?;
        }
        if !project.members.contains(&leaver) {
            return Err(Refusal::MemberNotFound(self.names.of(leaver)).into());
        }
        project.remove_member(leaver)?;
        self.feed.announce_project(project.id, Some(leaver));
        let replied = self.save_and_reply(&project, person);
        for id in self.store.cards_concerning(project.id, leaver)? {
            self.update(self.store.existing_card(id)?, |card, step| {
                card.shared_with.remove(&leaver);
                if card.owner == leaver {
                    card.stop_after_owner_left(step);
                }
            })?;
        }
        for card in self.held_calls.cards() {
            if self
                .store
                .card(card)?
                .is_some_and(|stored| stored.card.project == project.id)
            {
                self.held_calls.refuse(
                    card,
                    |waiter| !waiter.sees(&project),
                    &mut self.batch.outputs,
                );
            }
        }
        replied
    }

    pub(crate) fn add_column(
        &mut self,
        caller: Caller,
        key: &str,
        settings: ColumnSettings,
    ) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        project.columns.add(settings, person)?;
        self.save_and_reply(&project, person)
    }

    pub(crate) fn set_column(
        &mut self,
        caller: Caller,
        key: &str,
        name: &str,
        settings: ColumnSettings,
    ) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        let before = project.columns.named(name)?.clone();
        let is_active = settings.active.unwrap_or(before.active);
        project.columns.change(name, settings, person)?;
        let replied = self.save_and_reply(&project, person);
        if is_active == before.active {
            return replied;
        }
        let reason = format!("the column {} was made passive", before.name);
        for id in self.store.cards_in_column(project.id, before.id)? {
            let ((), card) = self.update(self.store.existing_card(id)?, |card, step| {
                if !is_active {
                    card.deactivate(&reason, &project, step);
                }
            })?;
            // The card itself may be just as it was.
            self.show_to_watchers(&card)?;
        }
        replied
    }

    pub(crate) fn remove_column(&mut self, caller: Caller, key: &str, name: &str) -> Reply {
        let (mut project, person) = self.changeable_project(caller, key)?;
        let column = project.columns.named(name)?;
        if !self
            .store
            .cards_in_column(project.id, column.id)?
            .is_empty()
        {
            return Err(Refusal::ColumnNotEmpty(column.name.clone()).into());
        }
        project.columns.remove(column.id);
        self.save_and_reply(&project, person)
    }
}
