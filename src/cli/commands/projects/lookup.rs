//! The `--project` option, and finding the project that a verb is meant for.

use std::path::PathBuf;

use clap::Args;

use crate::api::replies::ProjectView;
use crate::cli::caller::identity::has_own_card;
use crate::cli::caller::place;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

#[derive(Debug, Args)]
pub struct InProject {
    /// The project [default: that of the current directory]
    #[arg(long, value_name = "KEY")]
    pub project: Option<String>,
}

impl InProject {
    pub fn find(self) -> Result<ProjectView, Failure> {
        let projects = Daemon::find()?.projects()?;
        let mut projects = projects.into_iter();
        if let Some(key) = self.project {
            let named = projects.find(|project| project.key.eq_ignore_ascii_case(key.trim()));
            return Ok(named.ok_or_else(|| Refusal::ProjectNotFound(shorten(&key, 40)))?);
        }
        let here = place::here()?;
        let holds = |path: &PathBuf| {
            here.home() == path || (here.repository.is_none() && here.home().starts_with(path))
        };
        let around = projects.filter(|project| {
            has_own_card() || holds(&project.path) || project.earlier_path.iter().any(holds)
        });
        around.max_by_key(|project| project.path.components().count()).ok_or_else(|| {
            Failure::new("PROJECT_NOT_FOUND", "this folder is in none of your projects. Name one by its key, or make one: stib projects create")
        })
    }

    /// The reference of the project agent's card.
    pub fn agent(self) -> Result<String, Failure> {
        let project = self.find()?;
        let not_found = Refusal::ProjectAgentNotFound(project.key);
        Ok(project.agent.ok_or(not_found)?.to_string())
    }
}
