//! The process of the agent that runs this command. Its variables are what the person or the host
//! gave it, while the command's own are the model's to choose. So it is found without those.

use super::current::{self, ANCESTORS, THREAD_VARIABLE, is_codex, is_seated, is_worker};
use crate::agents::terminal::files::SessionFiles;
use crate::api::{CARD_VARIABLE, SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::config::variables::without_env_file;
use crate::model::environment::Environment;
use crate::sys::process::{self, Stat};
use crate::sys::{self, accounts, paths};

/// An agent is at most this far above a command that it runs unasked: a shell or `stib mcp`, and a
/// wrapper such as `timeout`. A test suite that it has started is further down, and has its own home.
const NEAR: usize = 3;
/// Agents and workers give one of these to their commands.
const AGENT_SIGNS: [&str; 6] = [
    WORKER_VARIABLE,
    THREAD_VARIABLE,
    "AI_AGENT",
    "CLAUDECODE",
    "PI_SESSION_ID",
    "SANDBOX_RUNTIME",
];

pub struct AgentProcess {
    pub variables: Environment,
    /// Stib has started it, and not a person in a terminal.
    pub is_hosted: bool,
    pub is_codex: bool,
}

/// Whether the command comes from an agent by its own account, set up for Stib or not.
pub fn has_agents_variables() -> bool {
    AGENT_SIGNS.iter().any(|sign| sys::variable(sign).is_some())
}

/// `None` for a person, for a monitor's command, and inside a sandbox that hides the agent.
pub fn find() -> Option<AgentProcess> {
    match ANCESTORS.iter().position(is_worker) {
        Some(worker) => hosted(worker),
        None => in_terminal(),
    }
}

fn basic_variables() -> Environment {
    accounts::basic_variables(accounts::current())
}

/// The agent is the child of the ancestor at `worker`, and may be this process.
fn hosted(worker: usize) -> Option<AgentProcess> {
    let agent = worker.checked_sub(1).map(|child| ANCESTORS[child].id.pid);
    let variables = process::variables(agent.unwrap_or(std::process::id().cast_signed()));
    let variables = variables.unwrap_or_else(|| {
        let own = sys::variables().filter(|(name, _)| name.starts_with("STIB_"));
        basic_variables().into_iter().chain(own).collect()
    });
    let has_own_daemon = worker > NEAR
        && sys::variable(SOCKET_VARIABLE)
            .is_some_and(|socket| variables.get(SOCKET_VARIABLE) != Some(&socket));
    (variables.contains_key(CARD_VARIABLE) && !has_own_daemon).then_some(AgentProcess {
        variables,
        is_hosted: true,
        is_codex: false,
    })
}

fn in_terminal() -> Option<AgentProcess> {
    let session = current::session();
    let named = session.and_then(|session| session.process);
    let agent = (ANCESTORS.iter().take(NEAR).rev())
        .find(|stat| is_codex(stat) || is_seated_elsewhere(stat))
        .or_else(|| ANCESTORS.iter().find(|stat| Some(stat.id) == named))?;
    // A process can close its variables to others.
    let variables = process::variables(agent.id.pid).unwrap_or_else(|| {
        let record = session.and_then(|session| session.record.as_ref());
        let recorded = record.map(|record| record.environment.clone());
        without_env_file(basic_variables(), &recorded.unwrap_or_default())
    });
    Some(AgentProcess {
        variables,
        is_hosted: false,
        is_codex: is_codex(agent),
    })
}

/// Whether the process is a session whose record this command's HOME or XDG_STATE_HOME hides.
fn is_seated_elsewhere(process: &Stat) -> bool {
    let Some(variables) = process::variables(process.id.pid) else {
        return false;
    };
    let lookup = |name: &str| variables.get(name).cloned();
    paths::state_folder_of(&lookup) != paths::state_folder()
        && (SessionFiles::all_of(&lookup).filter_map(|found| found.read()))
            .any(|record| is_seated(&record, process.id))
}
