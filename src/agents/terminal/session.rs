//! A session in a person's terminal, as a `stib` command that runs inside the session sees it.

use std::path::PathBuf;

use super::record::Record;
use crate::model::agent::AgentKind;
use crate::model::ids::ProcessId;

pub struct TerminalSession {
    pub agent: AgentKind,
    pub conversation: String,
    /// The agent's process. `None` if it is not visible, as from inside a sandbox.
    pub process: Option<ProcessId>,
    /// The record that the session's hooks have written, if it has hooks.
    pub record: Option<Record>,
}

/// How a session will run when Stib resumes it without its terminal.
#[derive(Default)]
pub struct Resume {
    pub directory: PathBuf,
    pub title: Option<String>,
    /// The mode or policy that will make the agent stop for approvals, if any.
    pub approval_setting: Option<String>,
}
