//! `stib open`: this process becomes the agent's own terminal UI.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::agents;
use crate::agents::definition::TerminalUi;
use crate::agents::terminal::files::{SessionFiles, retain_live_processes};
use crate::api::calls::{Call, OpenSession};
use crate::api::replies::{CardDetail, CardView, SessionCard};
use crate::cli::caller::identity;
use crate::cli::outcome::Outcome;
use crate::cli::render::output::note;
use crate::cli::setup::hook;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::model::agent::AgentSpec;
use crate::model::refusal::Refusal;
use crate::sys::{self, Context, paths, process};

pub fn open(reference: String) -> Outcome {
    let mut daemon = Daemon::find()?;
    let status = daemon.status()?;
    if identity::is_agent(Some(&status)) {
        return Err(Refusal::PersonOnly("open a conversation in a terminal").into());
    }
    let CardDetail { card, agent, .. } = daemon.call(&Call::GetCard {
        card: Some(reference),
    })?;
    let id = card.id;
    let Some(agent) = agent.filter(|_| card.owner == status.user) else {
        let why = format!(
            "only {} can open card {id}, whose conversation is in their home. `stib logs {id}` shows it",
            card.owner
        );
        return Err(Refusal::Forbidden(why).into());
    };
    let (conversation, ui) = check(&card, &agent)?;
    let mut command = command(&agent, &ui, conversation)?;
    command.current_dir(match card.directory.is_dir() {
        true => card.directory.clone(),
        false => (daemon.project_folder(&card)?).unwrap_or(card.directory.clone()),
    });

    let own = process::stat(std::process::id().cast_signed()).ok_or(io::ErrorKind::NotFound);
    let own = own.context("/proc")?.id;
    SessionFiles::of(conversation, &sys::variable).enter(own, |record| {
        record.agent = Some(agent.kind);
        record.conversation = conversation.into();
        record.add_process(own, false);
    })?;
    if card.live && !card.terminal && !card.settled {
        note(&format!(
            "ending the work that card {id} does without a terminal"
        ));
    }
    daemon.call::<SessionCard>(&Call::OpenSession(Box::new(OpenSession {
        conversation: conversation.into(),
        pid: Some(own.pid),
        adopt: None,
    })))?;
    hook::take_over(conversation, own)?;
    Err(command.exec()).context(format_args!("cannot start {}", agent.program))?
}

/// Returns the card's conversation and its agent's UI, if the card can be opened here and now.
fn check<'a>(card: &'a CardView, agent: &AgentSpec) -> Result<(&'a str, TerminalUi), Failure> {
    let id = card.id;
    let refuse = |why: String| Err(Failure::new("CARD_NOT_OPENABLE", why));
    let Some(ui) = agents::terminal_ui(agent.kind) else {
        return refuse(format!(
            "Stib knows of no terminal UI for the {} agent. Use `stib send {id} TEXT` and `stib logs {id} -f`",
            agent.kind.name()
        ));
    };
    if let Some(shelf) = card.shelf {
        return Err(Refusal::CardShelved(id, shelf).into());
    }
    let Some(conversation) = &card.conversation else {
        return refuse(format!(
            "card {id} has no conversation yet. Begin one: stib send {id} TEXT"
        ));
    };
    let record = SessionFiles::of(conversation, &sys::variable).read();
    if let Some(mut record) = record.filter(|_| !ui.allows_several_terminals)
        && retain_live_processes(&mut record)
        && let Some(entry) = record.processes.last()
    {
        return refuse(format!(
            "card {id} is open in another terminal, as process {}. Go on there, or close that first",
            entry.process.pid
        ));
    }
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return refuse(format!(
            "`stib open` needs a terminal. Without one, use `stib send {id} TEXT`"
        ));
    }
    Ok((conversation, ui))
}

fn command(agent: &AgentSpec, ui: &TerminalUi, conversation: &str) -> Result<Command, Failure> {
    let env_file = credentials::env_file().map_err(Failure::config)?;
    let mut variables = env_file.variables();
    variables.retain(|name, _| !name.starts_with("STIB_"));
    let path = variables.get("PATH").cloned().or(sys::variable("PATH"));
    if paths::find_program(&agent.program, &path.unwrap_or_default()).is_none() {
        let why = format!(
            "{} is not on PATH. Install it, or add its folder",
            agent.program
        );
        return Err(Failure::new("AGENT_NOT_FOUND", why));
    }
    let mut command = Command::new(&agent.program);
    command
        .envs(variables)
        .args(agents::command_line(agent).in_terminal());
    // Without its hooks, the session could not be woken.
    let setup = agents::setup_of(agent.kind, &sys::variable)?;
    if let Some(plugin) = setup
        .installer
        .plugin
        .as_ref()
        .filter(|_| !setup.is_installed())
    {
        command.arg(plugin.load_flag).arg(setup.write_copy(plugin)?);
    }
    command.args([ui.resume_argument, conversation]);
    Ok(command)
}
