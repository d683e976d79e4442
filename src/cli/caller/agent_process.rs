//! Finding the process of the agent that runs this command. That process's variables come from the
//! person or the host and can be trusted, while the model chooses this command's own variables. So
//! the search does not rely on them.

use super::identity::{self, ANCESTORS, has_process, is_worker};
use crate::agents::codex::session::is_codex;
use crate::agents::terminal::files::SessionFiles;
use crate::agents::{self, claude};
use crate::api::{CARD_VARIABLE, SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::config::variables::without_env_file;
use crate::model::environment::Environment;
use crate::sys::process::{self, Stat};
use crate::sys::{self, accounts, paths};

/// How many processes above a pre-approved command its agent can be: between them are a shell or
/// `stib mcp`, and a wrapper such as `timeout`. A test suite that the agent has started is deeper,
/// and has its own home.
const MAX_AGENT_DEPTH: usize = 3;
/// The variables, besides each agent's marker, that show that an agent or a worker runs a command.
const AGENT_VARIABLES: [&str; 3] = [WORKER_VARIABLE, "AI_AGENT", claude::SANDBOX_VARIABLE];

pub struct AgentProcess {
    pub variables: Environment,
    /// Whether Stib started the agent, rather than a person in a terminal.
    pub is_hosted: bool,
    pub is_codex: bool,
}

/// Whether this command's variables say that it comes from an agent, set up for Stib or not.
pub fn has_agent_variables() -> bool {
    agents::marked_in_environment().is_some()
        || AGENT_VARIABLES
            .iter()
            .any(|name| sys::variable(name).is_some())
}

/// The agent's process. `None` for a person, for a monitor's command, and inside a sandbox that
/// hides the agent.
pub fn find() -> Option<AgentProcess> {
    match ANCESTORS.iter().position(is_worker) {
        Some(worker) => hosted(worker),
        None => in_terminal(),
    }
}

fn basic_variables() -> Environment {
    accounts::basic_variables(accounts::current())
}

/// The agent that a worker has started. It is the child of `ANCESTORS[worker]`, and may be this
/// very process.
fn hosted(worker: usize) -> Option<AgentProcess> {
    let agent = worker.checked_sub(1).map(|child| ANCESTORS[child].id.pid);
    let variables = process::variables(agent.unwrap_or(std::process::id().cast_signed()));
    let variables = variables.unwrap_or_else(|| {
        let own = sys::variables().filter(|(name, _)| name.starts_with("STIB_"));
        basic_variables().into_iter().chain(own).collect()
    });
    let has_own_daemon = worker > MAX_AGENT_DEPTH
        && sys::variable(SOCKET_VARIABLE)
            .is_some_and(|socket| variables.get(SOCKET_VARIABLE) != Some(&socket));
    (variables.contains_key(CARD_VARIABLE) && !has_own_daemon).then_some(AgentProcess {
        variables,
        is_hosted: true,
        is_codex: false,
    })
}

fn in_terminal() -> Option<AgentProcess> {
    let session = identity::session();
    let named = session.and_then(|session| session.process);
    let agent = (ANCESTORS.iter().take(MAX_AGENT_DEPTH).rev())
        .find(|stat| is_codex(stat) || is_session_with_other_state(stat))
        .or_else(|| ANCESTORS.iter().find(|stat| Some(stat.id) == named))?;
    // A process can make its variables unreadable, so fall back on the recorded ones.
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
fn is_session_with_other_state(process: &Stat) -> bool {
    let Some(variables) = process::variables(process.id.pid) else {
        return false;
    };
    let lookup = |name: &str| variables.get(name).cloned();
    paths::state_folder_of(&lookup) != paths::state_folder()
        && (SessionFiles::all_of(&lookup).filter_map(|found| found.read()))
            .any(|record| has_process(&record, process.id))
}
