//! Giving a terminal session a card, when the session arms its first wait.

use std::io;

use crate::agents;
use crate::agents::definition::TerminalUi;
use crate::agents::terminal::files::SessionFiles;
use crate::agents::terminal::session::{Resume, TerminalSession};
use crate::api::calls::{Call, OpenSession, Run};
use crate::api::replies::{CardView, SessionCard};
use crate::cli::caller::{agent_process, environment, identity, place};
use crate::cli::folders;
use crate::cli::render::output::note;
use crate::cli::worktrees::base;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::model::agent::AgentSpec;
use crate::model::environment::{Environment, passed_on, storable};
use crate::sys::git::checkout::Checkout;
use crate::sys::{self, Context, paths, process};

/// Connects to the daemon for a verb that arms a wait. If the caller is a session that is set up
/// for Stib, this first makes sure that it has a card.
pub fn find_for_arming() -> Result<Daemon, Failure> {
    let with_ui =
        |session: &'static TerminalSession| Some((session, agents::terminal_ui(session.agent)?));
    let Some((session, ui)) = identity::session().and_then(with_ui) else {
        return Daemon::find();
    };
    let mut daemon = Daemon::find_or_start()?;
    let before = daemon.status()?;
    let environment = environment_of(session);
    let agent = agent_of(session, &ui, &environment);
    let resume = match ui.query_session {
        Some(query) => query(&session.conversation, &agent.program)?,
        None => resume_from_record(session, &ui)?,
    };
    let directory = folders::resolve(&resume.directory)?;
    let checkout = Checkout::around(&directory);
    let run = Run {
        agent: Some(agent),
        title: resume.title.clone(),
        place: place::in_checkout(directory, checkout.as_ref(), None)?,
        base: checkout.as_ref().and_then(base::of_checkout),
        environment,
        ..Run::default()
    };
    let SessionCard { card } = base::call_with(&mut daemon, run, |run| {
        Call::OpenSession(Box::new(OpenSession {
            conversation: session.conversation.clone(),
            pid: session.process.map(|process| process.pid),
            adopt: Some(run),
        }))
    })?;
    if let Some(card) = card {
        note(&describe(&card, &resume));
        let advice = credentials::advice_or_error();
        if let Some(advice) = advice.filter(|_| before.card != Some(card.id)) {
            note(&format!("tell the person: {advice}"));
        }
    }
    Ok(daemon)
}

/// The environment that the person started the agent with. This command's own variables are not
/// used if that can be avoided: the model chooses them, and a resume starts outside the sandbox.
fn environment_of(session: &TerminalSession) -> Environment {
    let own = agent_process::find().map(|agent| agent.variables);
    let recorded = session.record.as_ref().map(|record| &record.environment);
    let recorded = recorded.filter(|recorded| !recorded.is_empty());
    if let (None, Some(recorded)) = (&own, recorded) {
        return recorded.clone();
    }
    // Only a sandbox hides the agent's process. A sandbox that lets the socket through no longer
    // confines the agent, so this command's own variables add no risk.
    let variables = own.unwrap_or_else(|| sys::variables().collect());
    environment::save(&variables).unwrap_or_else(|error| {
        recorded.cloned().unwrap_or_else(|| {
            note(&format!(
                "a resume will get little more than PATH of this session's variables: {error}"
            ));
            storable(passed_on(&variables))
        })
    })
}

fn agent_of(session: &TerminalSession, ui: &TerminalUi, environment: &Environment) -> AgentSpec {
    let name = session.agent.name();
    let path = environment.get("PATH");
    let is_on_path = path.is_some_and(|path| paths::find_program(name, path).is_some());
    let running = match &session.record {
        Some(record) => Some(record.program.clone()),
        // An agent that has hooks but no record is a script, whose process runs an interpreter.
        None if ui.parse_hook.is_some() => None,
        None => session.process.and_then(process::program),
    };
    AgentSpec {
        name: name.into(),
        kind: session.agent,
        // The name is preferred: the path of the running release may not outlast an update.
        program: running
            .filter(|path| !is_on_path && !path.is_empty())
            .unwrap_or(name.into()),
        args: session
            .record
            .iter()
            .flat_map(|record| record.arguments())
            .collect(),
    }
}

fn resume_from_record(session: &TerminalSession, ui: &TerminalUi) -> io::Result<Resume> {
    let files = SessionFiles::of(&session.conversation, &sys::variable);
    let Some(record) = &session.record else {
        // A Pi without hooks cannot be woken, but it needs a record so that its events are held
        // while it is open.
        let directory = folders::current()?;
        let process = session
            .process
            .ok_or(io::ErrorKind::NotFound)
            .context("Pi's process")?;
        files.enter(process, |record| {
            record.agent = Some(session.agent);
            record.conversation.clone_from(&session.conversation);
            record.directory.clone_from(&directory);
            record.add_process(process, false);
        })?;
        return Ok(Resume {
            directory,
            ..Resume::default()
        });
    };
    // Clear the approval request for this very command, since no hook reports the approval until
    // the command has ended. A sandbox that lets the socket through may still forbid this write.
    let _ = files.change(|record| record.request = None);
    let mode = record.permission_mode.as_deref();
    Ok(Resume {
        directory: record.directory.clone(),
        title: None,
        approval_setting: mode
            .filter(|mode| !ui.modes_without_approval.contains(mode))
            .map(|mode| format!("permission mode {mode}")),
    })
}

fn describe(card: &CardView, resume: &Resume) -> String {
    let id = card.id;
    let asks = resume.approval_setting.as_ref().map(|setting| {
        format!(" Under {setting} it will then stop for approvals, until the person gives `stib answer {id} allow`.")
    });
    format!(
        "this session is card {id} ({}). If its terminal is closed, Stib resumes it without one, \
         and `stib open {id}` brings it back.{}",
        card.reference,
        asks.unwrap_or_default()
    )
}
