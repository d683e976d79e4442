//! `stib projects`.

mod moving;

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::cards;
use super::cards::deletion::{self, WorktreeFate};
use super::run::{self, NewCard};
use super::{columns, conversation};
use crate::api::calls::Call;
use crate::api::replies::{OneProject, ProjectView, Projects};
use crate::cli::Outcome;
use crate::cli::caller::place;
use crate::cli::render::layout::{fields, lines, path, table};
use crate::cli::render::output::{BOLD, Printed, note, paint};
use crate::cli::setup::has_own_card;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ProjectsVerb {
    /// List your projects
    List,
    /// Make a project of a repository or folder; `stib run` does this by itself
    Create {
        /// [default: the current directory]
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
        /// What its cards' references start with [default: from the folder's name]
        #[arg(long)]
        key: Option<String>,
    },
    /// Change a project's key, or its path after the repository has moved
    #[command(after_help = "Example:\n  stib projects set APP --path ~/src/app")]
    Set {
        /// The project's key [default: that of the current directory]
        project: Option<String>,
        /// A new key
        #[arg(long, required_unless_present = "path")]
        key: Option<String>,
        /// The repository's new place, or any folder or worktree of it
        #[arg(long, value_name = "DIR")]
        path: Option<PathBuf>,
    },
    /// Let the path and the column prompts that others have set apply to your cards
    Accept {
        /// The project's key [default: that of the current directory]
        project: Option<String>,
    },
    /// Let a user read and watch the project's cards, and make their own
    AddMember {
        user: String,
        #[command(flatten)]
        of: InProject,
    },
    /// Take a user, or yourself, out of the project; this ends their cards' waits and their shares
    RemoveMember {
        user: String,
        #[command(flatten)]
        of: InProject,
    },
    /// The project's standing conversation, which keeps its waits in a passive column and may delegate
    #[command(subcommand)]
    Agent(AgentVerb),
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum AgentVerb {
    /// Make the project agent
    #[command(
        after_help = "Example:\n  stib projects agent start 'Triage new issues as they come' --allow-monitors"
    )]
    Start(NewCard),
    /// Show its card
    Get(InProject),
    /// Give it a message
    Send {
        /// The message, or - to read it from stdin
        #[arg(required = true)]
        text: Vec<String>,
        #[command(flatten)]
        of: InProject,
    },
    /// Make its next message the first of a new conversation; this ends its waits
    Reset(InProject),
    /// Delete its card
    Delete {
        #[command(flatten)]
        of: InProject,
        #[command(flatten)]
        worktree: WorktreeFate,
    },
}

#[derive(Debug, Args)]
pub struct InProject {
    /// The project [default: that of the current directory]
    #[arg(long, value_name = "KEY")]
    project: Option<String>,
}

impl InProject {
    pub fn find(self) -> Result<ProjectView, Failure> {
        let Projects { projects } = Daemon::find()?.call(&Call::ListProjects {})?;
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

    fn agent(self) -> Result<String, Failure> {
        let project = self.find()?;
        Ok(project
            .agent
            .ok_or(Refusal::ProjectAgentNotFound(project.key))?
            .to_string())
    }
}

pub fn perform(verb: ProjectsVerb) -> Outcome {
    let call = match verb {
        ProjectsVerb::List => return list(),
        ProjectsVerb::Agent(verb) => return agent(verb),
        ProjectsVerb::Create { directory, key } => {
            let place =
                directory.map_or_else(place::here, |typed| place::of(place::folder(&typed)?))?;
            return Ok(details(
                Daemon::find_or_start()?.call(&Call::CreateProject { key, place })?,
            ));
        }
        ProjectsVerb::Set {
            project,
            key,
            path: Some(typed),
        } => return Ok(details(moving::set(project, key, &typed)?)),
        ProjectsVerb::Set { project, key, .. } => Call::SetProject {
            project: InProject { project }.find()?.key,
            key,
            path: None,
        },
        ProjectsVerb::Accept { project } => {
            return Ok(details(moving::accept(InProject { project }.find()?)?));
        }
        ProjectsVerb::AddMember { user, of } => Call::AddMember {
            project: of.find()?.key,
            user,
        },
        ProjectsVerb::RemoveMember { user, of } => Call::RemoveMember {
            project: of.find()?.key,
            user,
        },
    };
    Ok(details(Daemon::find()?.call(&call)?))
}

fn list() -> Outcome {
    let Projects { projects } = Daemon::find()?.call(&Call::ListProjects {})?;
    for project in &projects {
        if let Some(earlier) = &project.earlier_path {
            note(&format!(
                "your cards of {0} still use {1}. To follow its new path: stib projects accept {0}",
                project.key,
                path(earlier)
            ));
        }
    }
    let row = |project: &ProjectView| {
        [
            project.key.clone(),
            shorten(&project.members.join(", "), 40),
            path(&project.path),
        ]
    };
    let text = match projects.len() {
        0 => "no projects yet; `stib run PROMPT` in a repository makes one".into(),
        _ => table(["KEY", "MEMBERS", "PATH"], projects.iter().map(row)),
    };
    Ok(Printed::new(projects, text))
}

fn details(OneProject { project }: OneProject) -> Printed {
    let details = fields([
        ("path", path(&project.path)),
        ("members", project.members.join(", ")),
        (
            "agent",
            project
                .agent
                .map(|card| format!("card {card}"))
                .unwrap_or_default(),
        ),
        ("columns", columns::describe(&project)),
    ]);
    let text = lines([paint(BOLD, format!("project {}", project.key)), details]);
    Printed::new(project, text)
}

fn agent(verb: AgentVerb) -> Outcome {
    match verb {
        AgentVerb::Start(card) => Ok(run::describe(
            &card.make(Call::CreateProjectAgent)?.1,
            false,
        )),
        AgentVerb::Get(of) => cards::get(Some(of.agent()?)),
        AgentVerb::Send { text, of } => conversation::send(of.agent()?, text, false),
        AgentVerb::Reset(of) => cards::change(
            Call::ResetProjectAgent {
                project: of.find()?.key,
            },
            |_| {
                "is reset: its waits are ended, and its next message starts a new conversation"
                    .into()
            },
        ),
        AgentVerb::Delete { of, worktree } => deletion::delete(of.agent()?, &worktree),
    }
}
