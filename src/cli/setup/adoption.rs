//! Giving a terminal session a card, when the session arms its first wait.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use crate::agents::codex::terminal::server;
use crate::agents::codex::terminal::server::Server;
use crate::agents::terminal::files::SessionFiles;
use crate::api::calls::{Call, OpenSession, Run};
use crate::api::replies::{CardView, SessionCard};
use crate::cli::caller::identity::{self, Session};
use crate::cli::caller::{agent_process, credentials, environment, place};
use crate::cli::folders;
use crate::cli::render::output::note;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::environment::{Environment, passed_on, storable};
use crate::model::text::shorten;
use crate::sys::{self, Context, paths};

/// The permission modes in which Claude Code never asks for approval.
const NO_APPROVAL_MODES: [&str; 2] = ["bypassPermissions", "dontAsk"];
const TITLE_CHARS: usize = 60;

/// How the session will run when Stib resumes it without its terminal.
struct Resume {
    directory: PathBuf,
    title: Option<String>,
    /// The mode or policy that will make the agent stop for approvals, if any.
    approval_setting: Option<String>,
}

/// Connects to the daemon for a verb that arms a wait. If the caller is a session that is set up
/// for Stib, this first makes sure that it has a card.
pub fn find_for_arming() -> Result<Daemon, Failure> {
    let Some(session) = identity::session() else {
        return Daemon::find();
    };
    let mut daemon = Daemon::find_or_start()?;
    let before = daemon.status()?;
    let environment = environment_of(session);
    let agent = agent_of(session, &environment);
    let resume = match session.agent {
        AgentKind::Codex => resume_from_thread(&session.conversation, &agent.program)?,
        _ => resume_from_record(session)?,
    };
    let run = Run {
        agent: Some(agent),
        title: resume.title.clone(),
        place: place::of(folders::resolve(&resume.directory)?)?,
        environment,
        ..Run::default()
    };
    let SessionCard { card } = daemon.call(&Call::OpenSession(Box::new(OpenSession {
        conversation: session.conversation.clone(),
        pid: session.process.map(|process| process.pid),
        adopt: Some(run),
    })))?;
    if let Some(card) = card {
        note(&describe(&card, &resume));
        let env_file = credentials::env_file();
        let advice = env_file.map_or_else(
            |error| Some(error.to_string()),
            |file| credentials::advice(&file),
        );
        if let Some(advice) = advice.filter(|_| before.card != Some(card.id)) {
            note(&format!("tell the person: {advice}"));
        }
    }
    Ok(daemon)
}

/// The environment that the person started the agent with. This command's own variables are not
/// used if that can be avoided: the model chooses them, and a resume starts outside the sandbox.
fn environment_of(session: &Session) -> Environment {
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

fn agent_of(session: &Session, environment: &Environment) -> AgentSpec {
    let name = session.agent.name();
    let path = environment.get("PATH");
    let is_on_path = path.is_some_and(|path| paths::find_program(name, path).is_some());
    let running = match (&session.record, session.agent) {
        (Some(record), _) => Some(record.program.clone()),
        (None, AgentKind::Codex) => session.process.and_then(super::hook::program_of),
        (None, _) => None,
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

fn resume_from_record(session: &Session) -> io::Result<Resume> {
    let Some(record) = &session.record else {
        // A Pi without hooks cannot be woken, but it needs a record so that its events are held
        // while it is open.
        let directory = folders::current()?;
        let process = session
            .process
            .ok_or(io::ErrorKind::NotFound)
            .context("Pi's process")?;
        SessionFiles::of(&session.conversation, &sys::variable).enter(process, |record| {
            record.agent = Some(session.agent);
            record.conversation.clone_from(&session.conversation);
            record.directory.clone_from(&directory);
            record.add_process(process, false);
        })?;
        return Ok(Resume {
            directory,
            title: None,
            approval_setting: None,
        });
    };
    // Clear the approval request for this very command, since no hook reports the approval until
    // the command has ended.
    let presence = SessionFiles::of(&session.conversation, &sys::variable);
    // A sandbox that lets the socket through may still forbid this write.
    let _ = presence.change(|record| record.request = None);
    let mode = record.permission_mode.as_deref();
    Ok(Resume {
        directory: record.directory.clone(),
        title: None,
        approval_setting: mode
            .filter(|mode| !NO_APPROVAL_MODES.contains(mode))
            .map(|mode| format!("permission mode {mode}")),
    })
}

/// Asks Codex about the thread. The directory is the thread's and not this command's, since a
/// resume may write there and a command can run anywhere.
fn resume_from_thread(id: &str, program: &str) -> Result<Resume, Failure> {
    let server = Server::shared(&sys::variable).or_else(|_| Server::own(Command::new(program)));
    let mut server = server.map_err(|error| {
        Failure::unreachable(format!(
            "cannot ask Codex about this thread: {error}. Codex's sandbox blocks that, so run this \
             command again with escalated permissions"
        ))
    })?;
    let thread = server.thread(id)?;
    let directory = server::directory(&thread).ok_or(io::ErrorKind::NotFound);
    // Codex reports a thread's policy only to a client that joins it. This connection ends at once.
    let joined = server::is_loaded(&thread).then(|| server.join(id));
    let joined = joined.transpose()?.unwrap_or_default();
    let title = thread["name"].as_str().or(thread["preview"].as_str());
    Ok(Resume {
        directory: directory.context("the directory of Codex's thread")?.into(),
        title: title.map(|title| shorten(title, TITLE_CHARS)),
        approval_setting: match joined["approvalPolicy"].as_str() {
            Some("never") => None,
            Some(policy) => Some(format!("approval policy {policy}")),
            None => Some("any approval policy but never".into()),
        },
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
