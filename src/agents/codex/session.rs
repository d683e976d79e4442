//! Finding the Codex thread that runs this `stib` command, and asking Codex about that thread.

use std::io;
use std::process::Command;

use super::setup::INSTALLER;
use super::terminal::server::{self, Server};
use crate::agents::setup::Setup;
use crate::agents::terminal::record::Record;
use crate::agents::terminal::session::{Resume, TerminalSession};
use crate::client::failure::Failure;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;
use crate::model::text::shorten;
use crate::sys::process::Stat;
use crate::sys::{self, Context};

pub const THREAD_VARIABLE: &str = "CODEX_THREAD_ID";
const TITLE_CHARS: usize = 60;

pub fn is_codex(process: &Stat) -> bool {
    process.name.starts_with("codex")
}

/// The thread that this process's variables name, if Codex is set up for Stib or `stib open` has
/// opened the thread.
pub fn find(process: Option<ProcessId>, records: &[Record]) -> Option<TerminalSession> {
    let conversation = sys::variable(THREAD_VARIABLE)?;
    let is_opened = records
        .iter()
        .any(|record| record.conversation == conversation);
    (is_opened || is_set_up()).then_some(TerminalSession {
        agent: AgentKind::Codex,
        conversation,
        process,
        record: None,
    })
}

fn is_set_up() -> bool {
    Setup::new(AgentKind::Codex, &INSTALLER, &sys::variable).is_ok_and(|setup| setup.is_installed())
}

/// Asks Codex about the thread. The directory is the thread's and not this command's, since a
/// resume may write there and a command can run anywhere.
pub fn query(id: &str, program: &str) -> Result<Resume, Failure> {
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
