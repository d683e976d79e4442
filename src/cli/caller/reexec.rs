//! A verb that an agent may run with no approval also runs outside its sandbox. So before it does
//! anything, `stib` starts itself anew with the card's environment in the place of the caller's.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::agent_process::{self, AgentProcess};
use super::identity::{SESSION_VARIABLE, THREAD_VARIABLE, has_own_card};
use crate::agents::verbs::{DELEGATING_VERBS, HARMLESS_VERBS};
use crate::api::calls::Call;
use crate::api::replies::CardDetail;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE, SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::client::daemon::Daemon;
use crate::config::variables::{add_env_file, complete};
use crate::model::environment::{Environment, drop_relative_folders, secrets};
use crate::sys::{self, Context, accounts, process};

/// These start no program but a standalone daemon, and store no variables. They are spared the new
/// start unless the caller's variables would choose that daemon's state.
const ONLY_CALLING: [&str; 14] = [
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
/// What leads a hosted agent to its daemon and its card.
const OF_HOST: &[&str] = &[
    SOCKET_VARIABLE,
    CARD_VARIABLE,
    NONCE_VARIABLE,
    WORKER_VARIABLE,
];
/// What leads a session to its daemon, its record and its agent's files.
const OF_TERMINAL: &[&str] = &[
    SOCKET_VARIABLE,
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "CODEX_HOME",
];
/// These stay the caller's. They say which session calls and from which sandbox, and choose no program.
const OF_CALLER: [&str; 7] = [
    THREAD_VARIABLE,
    SESSION_VARIABLE,
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "PI_SESSION_ID",
    "SANDBOX_RUNTIME",
    "CODEX_SANDBOX_NETWORK_DISABLED",
];
/// For the daemon to give the card's variables. After that, the agent's own process has to do.
const PATIENCE: Duration = Duration::from_secs(10);

static HAS_CARDS_ENVIRONMENT: AtomicBool = AtomicBool::new(false);

pub fn has_cards_environment() -> bool {
    HAS_CARDS_ENVIRONMENT.load(Ordering::Relaxed)
}

/// Returns if `verb` may go on with this process's variables. The new start comes here again, and
/// knows itself by having just the right ones, since the caller could set any other sign.
pub fn use_cards_environment(verb: &str) -> io::Result<()> {
    let (delegates, only_calls) = (
        DELEGATING_VERBS.contains(&verb),
        ONLY_CALLING.contains(&verb),
    );
    if !(delegates || HARMLESS_VERBS.contains(&verb))
        || (only_calls && sys::variable(SOCKET_VARIABLE).is_some())
    {
        return Ok(());
    }
    let Some(agent) = agent_process::find() else {
        return Ok(());
    };
    // A session with no card directs cards as its person, and is asked first.
    if (delegates && !agent.is_hosted && !has_own_card()) || (only_calls && is_led_alike(&agent)) {
        return Ok(());
    }
    let wanted = wanted_variables(&agent);
    let own = process::variables(std::process::id().cast_signed());
    let is_all_text = std::env::vars_os().count() == sys::variables().count();
    if is_all_text && own.unwrap_or_else(|| sys::variables().collect()) == wanted {
        HAS_CARDS_ENVIRONMENT.store(true, Ordering::Relaxed);
        return Ok(());
    }
    let mut arguments = std::env::args_os();
    let mut stib = Command::new(std::env::current_exe()?);
    stib.arg0(arguments.next().unwrap_or_default());
    Err(stib.args(arguments).env_clear().envs(wanted).exec())
        .context("cannot start stib with the card's environment")
}

fn leading_names(agent: &AgentProcess) -> &'static [&'static str] {
    if agent.is_hosted {
        OF_HOST
    } else {
        OF_TERMINAL
    }
}

/// Whether this process would find the same daemon as its agent's.
fn is_led_alike(agent: &AgentProcess) -> bool {
    let is_alike = |name: &&str| std::env::var(name).ok().as_ref() == agent.variables.get(*name);
    leading_names(agent).iter().all(is_alike)
}

fn wanted_variables(agent: &AgentProcess) -> Environment {
    let mut variables = of_card(agent).unwrap_or_else(|| {
        let mut own = agent.variables.clone();
        // The verb itself reports a fault in the file, if it needs that.
        let _ = add_env_file(&mut own);
        own
    });
    let mut set = |name: &str, value: Option<String>| match value {
        Some(value) => variables.insert(name.into(), value),
        None => variables.remove(name),
    };
    for name in leading_names(agent) {
        set(name, agent.variables.get(*name).cloned());
    }
    for name in OF_CALLER {
        set(name, sys::variable(name));
    }
    // Codex could otherwise have itself resumed as Pi, which has no sandbox.
    if agent.is_codex {
        set(SESSION_VARIABLE, None);
    }
    // An agent's settings or profile may name the socket, where the person's shell does not.
    if !agent.variables.contains_key(SOCKET_VARIABLE) {
        set(SOCKET_VARIABLE, sys::variable(SOCKET_VARIABLE));
    }
    drop_relative_folders(&mut variables);
    // The new start would read such a name back as another, and start anew for ever.
    variables.retain(|name, _| !name.is_empty() && !name.contains('='));
    variables
}

/// `None` without a card or its daemon. A daemon that the caller has chosen is not asked.
fn of_card(agent: &AgentProcess) -> Option<Environment> {
    let mut daemon = is_led_alike(agent).then(Daemon::running)??;
    let card = daemon.call_within::<CardDetail>(&Call::GetCard { card: None }, Some(PATIENCE));
    let mut basic = accounts::basic_variables(accounts::current());
    basic.extend((agent.variables.get("HOME")).map(|home| ("HOME".into(), home.clone())));
    // The person has given a session its secrets, and a blocking watch may need them.
    for name in secrets(&agent.variables).filter(|_| !agent.is_hosted) {
        basic.insert(name.into(), agent.variables[name].clone());
    }
    complete(basic, &card.ok()?.environment?).ok()
}
