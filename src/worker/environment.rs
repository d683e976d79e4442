//! The variables that an agent or a monitor's command starts with.

use std::io;

use crate::api::workers::{Pass, Role};
use crate::api::{SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::config::{self, latest_login::LatestLogin};
use crate::model::environment::{Environment, drop_relative_folders};
use crate::sys::{self, paths};

/// `stored`, or else the variables of the person's latest call. A notification about another person's
/// card carries none of this person's variables.
pub fn or_latest(mut stored: Environment) -> Environment {
    if stored.is_empty() {
        let latest = LatestLogin::load(&sys::variable);
        stored.extend(latest.variables.into_iter().chain(latest.network));
    }
    stored
}

/// Completes the `stored` variables with [`config::variables::complete`], and adds Stib's own.
pub fn variables(stored: &Environment, pass: &Pass) -> io::Result<Environment> {
    let mut variables = config::variables::complete(sys::variables().collect(), stored)?;
    if matches!(pass.role, Role::Watcher | Role::Poller) {
        drop_relative_folders(&mut variables);
    }
    variables.insert(SOCKET_VARIABLE.into(), pass.socket.to_string_lossy().into());
    variables.insert(WORKER_VARIABLE.into(), pass.worker.to_string());

    // So that `stib` is found, wherever it is installed.
    let path = variables.entry("PATH".into()).or_default();
    if let (None, Ok(stib)) = (paths::find_program("stib", path), paths::sibling("stib")) {
        let separator = if path.is_empty() { "" } else { ":" };
        *path += &format!("{separator}{}", stib.parent().unwrap_or(&stib).display());
    }
    Ok(variables)
}
