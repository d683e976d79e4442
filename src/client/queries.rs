//! Shorthands for the read-only calls that many verbs make.

use std::path::PathBuf;

use super::daemon::Daemon;
use super::failure::Failure;
use crate::api::calls::Call;
use crate::api::replies::{CardPage, CardView, OneCard, ProjectView, Projects, Status};

impl Daemon {
    pub fn status(&mut self) -> Result<Status, Failure> {
        self.call(&Call::Status {})
    }

    pub fn projects(&mut self) -> Result<Vec<ProjectView>, Failure> {
        Ok(self.call::<Projects>(&Call::ListProjects {})?.projects)
    }

    /// The folder of a card's project. A path that someone else has set does not count until the
    /// caller accepts it.
    pub fn project_folder(&mut self, card: &CardView) -> Result<Option<PathBuf>, Failure> {
        let mut projects = self.projects()?.into_iter();
        let project = projects.find(|project| project.key == card.project);
        Ok(project.map(|project| project.earlier_path.unwrap_or(project.path)))
    }

    /// The card with this reference, or for `None` the calling agent's own card.
    pub fn card(&mut self, card: Option<String>) -> Result<CardView, Failure> {
        Ok(self.call::<OneCard>(&Call::GetCard { card })?.card)
    }

    /// The cards of one project or of all the caller's, from every page. `all` includes archived
    /// and trashed cards.
    pub fn cards(&mut self, project: Option<String>, all: bool) -> Result<Vec<CardView>, Failure> {
        let (mut cards, mut after) = (Vec::new(), None);
        loop {
            let page: CardPage = self.call(&Call::ListCards {
                project: project.clone(),
                after,
                all: Some(all),
            })?;
            cards.extend(page.cards);
            after = page.next;
            if after.is_none() {
                return Ok(cards);
            }
        }
    }
}
