//! Re-executing `stib` with the card's environment. A verb that an agent may run with no approval
//! also runs outside the agent's sandbox, so it must not use variables that the model chose. Before
//! such a verb does anything, `stib` replaces the caller's environment with the card's.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::agent_process::{self, AgentProcess};
use super::identity::has_own_card;
use crate::agents::verbs::{DELEGATING_VERBS, is_harmless};
use crate::agents::{self, pi};
use crate::api::calls::Call;
use crate::api::replies::CardDetail;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE, SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::client::daemon::Daemon;
use crate::config::variables::{add_env_file, complete};
use crate::model::environment::{Environment, drop_relative_folders, secrets};
use crate::sys::{self, Context, accounts, process};

/// Verbs that store no variables, and start no program but a standalone daemon. They skip the
/// re-execution, unless the caller's variables would choose that daemon's state.
const CALL_ONLY_VERBS: [&str; 17] = [
    "waits",
    "waits show",
    "cancel",
    "status",
    "why",
    "logs",
    "wait",
    "report",
    "cards get",
    "cards list",
    "cards tasks",
    "monitor list",
    "monitor show",
    "monitor remove",
    "monitor unwatch",
    "actions status",
    "actions stop",
];
/// The variables by which a hosted agent finds its daemon and its card.
const HOSTED_ROUTING_VARIABLES: &[&str] = &[
    SOCKET_VARIABLE,
    CARD_VARIABLE,
    NONCE_VARIABLE,
    WORKER_VARIABLE,
];
/// The variables by which a terminal session finds its daemon, its record and its agent's files.
const TERMINAL_ROUTING_VARIABLES: &[&str] = &[
    SOCKET_VARIABLE,
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "CODEX_HOME",
];
/// How long to wait for the daemon to send the card's variables, before falling back on those of
/// the agent's process.
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

static HAS_CARD_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

pub fn has_card_environment() -> bool {
    HAS_CARD_ENVIRONMENT.load(Ordering::Relaxed)
}

/// Re-executes `stib` if `verb` needs the card's environment, and otherwise returns. The new
/// process comes here again, and returns because its variables are exactly the wanted ones. A
/// marker would not do, since the caller could set it too.
pub fn use_card_environment(verb: &str) -> io::Result<()> {
    let delegates = DELEGATING_VERBS.contains(&verb);
    let only_calls = CALL_ONLY_VERBS.contains(&verb);
    if !(delegates || is_harmless(verb)) || (only_calls && sys::variable(SOCKET_VARIABLE).is_some())
    {
        return Ok(());
    }
    let Some(agent) = agent_process::find() else {
        return Ok(());
    };
    // A session with no card directs cards as its person would, and needs approval to do so.
    if (delegates && !agent.is_hosted && !has_own_card())
        || (only_calls && finds_same_daemon(&agent))
    {
        return Ok(());
    }
    let wanted = wanted_variables(&agent);
    let own = process::variables(std::process::id().cast_signed());
    let is_all_utf8 = std::env::vars_os().count() == sys::variables().count();
    if is_all_utf8 && own.unwrap_or_else(|| sys::variables().collect()) == wanted {
        HAS_CARD_ENVIRONMENT.store(true, Ordering::Relaxed);
        return Ok(());
    }
    let mut arguments = std::env::args_os();
    let mut stib = Command::new(std::env::current_exe()?);
    stib.arg0(arguments.next().unwrap_or_default());
    Err(stib.args(arguments).env_clear().envs(wanted).exec())
        .context("cannot start stib with the card's environment")
}

fn routing_variables(agent: &AgentProcess) -> &'static [&'static str] {
    if agent.is_hosted {
        HOSTED_ROUTING_VARIABLES
    } else {
        TERMINAL_ROUTING_VARIABLES
    }
}

/// Whether this process would find the same daemon as its agent's.
fn finds_same_daemon(agent: &AgentProcess) -> bool {
    let is_same = |name: &&str| std::env::var(name).ok().as_ref() == agent.variables.get(*name);
    routing_variables(agent).iter().all(is_same)
}

fn wanted_variables(agent: &AgentProcess) -> Environment {
    let mut variables = card_variables(agent).unwrap_or_else(|| {
        let mut own = agent.variables.clone();
        // The verb itself reports a broken env file, if it needs the file.
        let _ = add_env_file(&mut own);
        own
    });
    let mut set = |name: &str, value: Option<String>| match value {
        Some(value) => variables.insert(name.into(), value),
        None => variables.remove(name),
    };
    for name in routing_variables(agent) {
        set(name, agent.variables.get(*name).cloned());
    }
    // These variables keep the caller's values. They only say which session calls and from which
    // sandbox, and cannot choose a program.
    for (_, ui) in agents::terminal_uis() {
        let names = [ui.marker_variable, ui.session_variable];
        for name in names.into_iter().chain(ui.sandbox_variable) {
            set(name, sys::variable(name));
        }
    }
    // Otherwise Codex could get itself resumed as Pi, which has no sandbox.
    if agent.is_codex {
        set(pi::SESSION_VARIABLE, None);
    }
    // An agent's settings or profile may name the socket, where the person's shell does not.
    if !agent.variables.contains_key(SOCKET_VARIABLE) {
        set(SOCKET_VARIABLE, sys::variable(SOCKET_VARIABLE));
    }
    drop_relative_folders(&mut variables);
    // The new process would read such a name back as a different one, and re-execute for ever.
    variables.retain(|name, _| !name.is_empty() && !name.contains('='));
    variables
}

/// The card's full environment. `None` if there is no card or no daemon, or if the caller's
/// variables point at another daemon than the agent's.
fn card_variables(agent: &AgentProcess) -> Option<Environment> {
    let mut daemon = finds_same_daemon(agent).then(Daemon::running)??;
    let card = daemon.call_within::<CardDetail>(&Call::GetCard { card: None }, Some(REPLY_TIMEOUT));
    let mut basic = accounts::basic_variables(accounts::current());
    basic.extend((agent.variables.get("HOME")).map(|home| ("HOME".into(), home.clone())));
    // The person has given a session its secrets, and a blocking watch may need them.
    for name in secrets(&agent.variables).filter(|_| !agent.is_hosted) {
        basic.insert(name.into(), agent.variables[name].clone());
    }
    complete(basic, &card.ok()?.environment?).ok()
}
