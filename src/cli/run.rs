//! `stib run`: choosing the agent and the place, and making the card.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use clap::Args;

use super::daemon::Daemon;
use super::failure::Failure;
use super::output::{BOLD, Output, Printed, note, paint};
use super::{Outcome, conversation, env};
use crate::api::calls::{Call, Place, Run};
use crate::api::replies::OneCard;
use crate::config::env_file::EnvFile;
use crate::config::person::PersonConfig;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::environment::carried;
use crate::sys::{self, Context, accounts, git, paths};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  stib run 'Tell me when the nightly build is over, and why if it fails' --allow-monitors
  stib run 'Fix the flaky test' --follow -- --permission-mode acceptEdits
  stib run hello --agent command -- ./agent.sh")]
pub struct RunArguments {
    /// The first message, or - to read it from stdin. Without one, the card waits for `stib send`
    prompt: Option<String>,
    /// claude, command, or a profile of yours [default: your default_agent, else the first on PATH]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The card's title [default: the start of the prompt]
    #[arg(long)]
    title: Option<String>,
    /// Show the conversation until the card is done or parked; Ctrl-C only detaches
    #[arg(short, long)]
    follow: bool,
    /// Let the agent arm monitors without asking. They run any command outside its sandbox
    #[arg(long)]
    allow_monitors: bool,
    /// Arguments for the agent; for `command`, the program and its arguments
    #[arg(last = true, value_name = "AGENT ARGS")]
    agent_args: Vec<String>,
}

pub fn run(arguments: RunArguments, output: Output) -> Outcome {
    let folder = paths::config_folder(&sys::variable);
    let env_file = EnvFile::load(&folder).map_err(Failure::config)?;
    let config = PersonConfig::load(&folder).map_err(Failure::config)?;
    let path = env_file
        .variables()
        .remove("PATH")
        .or(sys::variable("PATH"))
        .unwrap_or_default();
    let run = Run {
        agent: choose_agent(arguments.agent, arguments.agent_args, &config, &path)?,
        prompt: arguments.prompt.map(conversation::message).transpose()?,
        title: arguments.title,
        place: place()?,
        environment: carried(sys::variables()),
        allow_monitors: arguments.allow_monitors,
    };
    let mut daemon = Daemon::find_or_start()?;
    let OneCard { card } = daemon.call(&Call::Run(Box::new(run)))?;
    if let Some(advice) = env::advice(&env_file) {
        note(&advice);
    }

    let (id, name) = (card.id, paint(BOLD, format!("card {}", card.id)));
    let headline = format!(
        "{name} ({}), agent {}: {}",
        card.reference, card.agent, card.state
    );
    if arguments.follow {
        output.print(&Printed::new(&card, headline));
        return conversation::follow(&mut daemon, Some(id.to_string()), output);
    }
    let next = match card.state.is_stopped() {
        true => format!("Give it a message: stib send {id} TEXT"),
        false => format!("Follow it: stib logs {id} -f"),
    };
    Ok(Printed::new(card, format!("{headline}\n{next}")))
}

fn choose_agent(
    asked: Option<String>,
    args: Vec<String>,
    config: &PersonConfig,
    path: &str,
) -> Result<AgentSpec, Failure> {
    let not_found = |message: String| Failure::new("AGENT_NOT_FOUND", message);
    let is_installed = |kind: &AgentKind| {
        kind.usual_program()
            .is_some_and(|program| paths::find_program(program, path).is_some())
    };
    let name = (asked.or(config.default_agent.clone()))
        .or_else(|| AgentKind::ALL.into_iter().find(is_installed).map(|kind| kind.name().into()))
        .ok_or_else(|| not_found("no agent is on PATH. Install Claude Code, or run a script: --agent command -- PROGRAM".into()))?;

    let is_named = |other: &str| other.eq_ignore_ascii_case(name.trim());
    let profile = config.profiles.iter().find(|(other, _)| is_named(other));
    let (name, kind, program, mut words) = match (
        profile,
        AgentKind::ALL
            .into_iter()
            .find(|kind| is_named(kind.name())),
    ) {
        (Some((name, profile)), _) => (
            name.clone(),
            profile.agent,
            profile.program.clone(),
            profile.args.clone(),
        ),
        (None, Some(kind)) => (kind.name().into(), kind, None, Vec::new()),
        (None, None) => {
            let known = AgentKind::ALL
                .map(AgentKind::name)
                .into_iter()
                .chain(config.profiles.keys().map(String::as_str));
            let known = known.collect::<Vec<_>>().join(", ");
            return Err(not_found(format!(
                "there is no agent called {name}. Choose one of: {known}"
            )));
        }
    };
    words.extend(args);
    let mut words = program
        .or(kind.usual_program().map(String::from))
        .into_iter()
        .chain(words);
    let program = words.next().ok_or_else(|| {
        Failure::usage(format!(
            "name the program to run: stib run PROMPT --agent {name} -- PROGRAM"
        ))
    })?;
    if paths::find_program(&program, path).is_none() {
        return Err(not_found(format!(
            "{program} is not on PATH, or is not executable. Install it, or give its full path"
        )));
    }
    Ok(AgentSpec {
        name,
        kind,
        program,
        args: words.collect(),
    })
}

/// The current directory, with links resolved.
pub fn directory() -> io::Result<PathBuf> {
    let directory = std::env::current_dir()
        .context("cannot tell the current directory; change to one that exists")?;
    match directory.to_str() {
        Some(_) => Ok(directory),
        None => Err(io::Error::other(format!(
            "the path {} is not UTF-8. Rename the folder",
            directory.display()
        ))),
    }
}

fn place() -> io::Result<Place> {
    let directory = directory()?;
    let checkout =
        git::checkout(&directory).filter(|checkout| directory.starts_with(&checkout.top));
    let home = checkout
        .as_ref()
        .map_or(&directory, |checkout| &checkout.repository);
    Ok(Place {
        owned: home.metadata()?.uid() == accounts::current().0,
        worktree: checkout
            .as_ref()
            .map(|checkout| checkout.top.clone())
            .filter(|top| top != home),
        repository: checkout.map(|checkout| checkout.repository),
        directory,
    })
}
