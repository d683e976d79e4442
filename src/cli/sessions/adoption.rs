//! A session becomes a card as it arms its first wait.

use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::agent_process;
use super::current::{self, Session};
use crate::agents::codex::terminal::server::{self, Server};
use crate::agents::terminal::files::SessionFiles;
use crate::api::calls::{Call, OpenSession, Run};
use crate::api::replies::{CardView, SessionCard, Status};
use crate::cli::commands::env;
use crate::cli::render::output::note;
use crate::cli::{environment, place};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::env_file::EnvFile;
use crate::model::agent::{AgentKind, AgentSpec};
use crate::model::environment::{Environment, carried, passed_on};
use crate::model::text::shorten;
use crate::sys::{self, Context, paths};

/// The modes in which Claude Code never asks.
const UNASKING_MODES: [&str; 2] = ["bypassPermissions", "dontAsk"];
const TITLE_CHARS: usize = 60;

/// What a resume without the terminal will be like.
struct Resume {
    directory: PathBuf,
    title: Option<String>,
    /// The mode or policy under which it will stop for approvals, if it will.
    asks_under: Option<String>,
}

/// The daemon, for a verb that arms a wait. By then, a session that is set up has a card.
pub fn find_for_arming() -> Result<Daemon, Failure> {
    let Some(session) = current::session() else {
        return Daemon::find();
    };
    let mut daemon = Daemon::find_or_start()?;
    let before: Status = daemon.call(&Call::Status {})?;
    let environment = environment_of(session);
    let agent = agent_of(session, &environment);
    let resume = match session.agent {
        AgentKind::Codex => of_thread(&session.conversation, &agent.program)?,
        _ => of_record(session)?,
    };
    let run = Run {
        agent: Some(agent),
        title: resume.title.clone(),
        place: place::of(place::folder(&resume.directory)?)?,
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
        let env_file = EnvFile::load(&paths::config_folder(&sys::variable));
        let advice =
            env_file.map_or_else(|error| Some(error.to_string()), |file| env::advice(&file));
        if let Some(advice) = advice.filter(|_| before.card != Some(card.id)) {
            note(&format!("tell the person: {advice}"));
        }
    }
    Ok(daemon)
}

/// What the person started the agent with. The command's own variables are the model's to choose,
/// and a resume starts outside the sandbox.
fn environment_of(session: &Session) -> Environment {
    let own = agent_process::find().map(|agent| agent.variables);
    let recorded = session.record.as_ref().map(|record| &record.environment);
    let recorded = recorded.filter(|recorded| !recorded.is_empty());
    if let (None, Some(recorded)) = (&own, recorded) {
        return recorded.clone();
    }
    // Only a sandbox hides the agent. One that lets the socket through has let the agent out already.
    let variables = own.unwrap_or_else(|| sys::variables().collect());
    environment::save(&variables).unwrap_or_else(|error| {
        recorded.cloned().unwrap_or_else(|| {
            note(&format!(
                "a resume will get little more than PATH of this session's variables: {error}"
            ));
            carried(passed_on(&variables))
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
        // The name outlasts an update, which the path of the running release may not.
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

fn of_record(session: &Session) -> io::Result<Resume> {
    let Some(record) = &session.record else {
        // Nothing can wake it, but its events must wait for as long as it is open.
        let directory = place::directory()?;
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
            asks_under: None,
        });
    };
    // No hook says that this command was approved until it has ended.
    let presence = SessionFiles::of(&session.conversation, &sys::variable);
    // A sandbox that lets the socket through may still keep this from being written.
    let _ = presence.change(|record| record.request = None);
    let mode = record.permission_mode.as_deref();
    Ok(Resume {
        directory: record.directory.clone(),
        title: None,
        asks_under: mode
            .filter(|mode| !UNASKING_MODES.contains(mode))
            .map(|mode| format!("permission mode {mode}")),
    })
}

/// The directory is the thread's own, since a resume may write there and a command may run anywhere.
fn of_thread(id: &str, program: &str) -> Result<Resume, Failure> {
    let server = Server::shared(&sys::variable).or_else(|_| Server::own(Command::new(program)));
    let mut server = server.map_err(|error| {
        Failure::unreachable(format!(
            "cannot ask Codex about this thread: {error}. Codex's sandbox blocks that, so run this \
             command again with escalated permissions"
        ))
    })?;
    let thread = server.thread(id)?;
    let directory = server::directory(&thread).ok_or(io::ErrorKind::NotFound);
    // Only joining the thread tells its policy. This connection ends at once.
    let joined = server::is_loaded(&thread).then(|| server.join(id));
    let joined = joined.transpose()?.unwrap_or_default();
    let title = thread["name"].as_str().or(thread["preview"].as_str());
    Ok(Resume {
        directory: directory.context("the directory of Codex's thread")?.into(),
        title: title.map(|title| shorten(title, TITLE_CHARS)),
        asks_under: match joined["approvalPolicy"].as_str() {
            Some("never") => None,
            Some(policy) => Some(format!("approval policy {policy}")),
            None => Some("any approval policy but never".into()),
        },
    })
}

fn describe(card: &CardView, resume: &Resume) -> String {
    let id = card.id;
    let asks = resume.asks_under.as_ref().map(|setting| {
        format!(" Under {setting} it will then stop for approvals, until the person gives `stib answer {id} allow`.")
    });
    format!(
        "this session is card {id} ({}). If its terminal is closed, Stib resumes it without one, \
         and `stib open {id}` brings it back.{}",
        card.reference,
        asks.unwrap_or_default()
    )
}
