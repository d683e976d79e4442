//! `stib projects`: projects, their members and their standing agent.

pub mod lookup;
mod moving;

use std::path::PathBuf;

use clap::Subcommand;

use super::cards;
use super::cards::deletion::{self, WorktreeOptions};
use super::conversation;
use super::run::{self, NewCard};
use crate::api::calls::Call;
use crate::api::replies::{OneProject, ProjectView};
use crate::cli::caller::place;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{path, table};
use crate::cli::render::output::note;
use crate::cli::{folders, render};
use crate::client::daemon::Daemon;
use crate::model::text::shorten;
use lookup::InProject;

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
        worktree: WorktreeOptions,
    },
}

pub fn perform(verb: ProjectsVerb) -> Outcome {
    let call = match verb {
        ProjectsVerb::List => return list(),
        ProjectsVerb::Agent(verb) => return agent(verb),
        ProjectsVerb::Create { directory, key } => {
            let place =
                directory.map_or_else(place::here, |typed| place::of(folders::resolve(&typed)?))?;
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
    let projects = Daemon::find()?.projects()?;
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

fn agent(verb: AgentVerb) -> Outcome {
    match verb {
        AgentVerb::Start(card) => Ok(run::describe(
            &card.create(Call::CreateProjectAgent)?.1,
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

fn details(OneProject { project }: OneProject) -> Printed {
    Printed::new(&project, render::project::details(&project))
}
