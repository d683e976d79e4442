//! The caller's variables, as a card or a wait keeps them.

use std::io;
use std::path::Path;

use super::commands::env;
use super::render::output::note;
use super::sessions::{agent_process, can_arm};
use super::unasked;
use crate::config::belongs_to_another_user;
use crate::config::env_file::EnvFile;
use crate::config::latest_login::{LOGIN_VARIABLES, LatestLogin};
use crate::config::saved_environment::{SavedEnvironment, VARIABLES_BYTES};
use crate::model::environment::{Environment, SAVED_FILE, carried, passed_on};
use crate::sys::paths::{self, Lookup};
use crate::sys::{self, logins};

/// A sandbox's proxy and temporary folder are of no use outside it.
const SANDBOX_SIGNS: [&str; 2] = ["SANDBOX_RUNTIME", "CODEX_SANDBOX_NETWORK_DISABLED"];

/// What the daemon stores, so that a worker can later have this shell's environment.
pub fn for_storing() -> Environment {
    if unasked::has_cards_environment() {
        return Environment::new();
    }
    let shell: Environment = sys::variables().collect();
    // An agent's wait has its card's file in any case.
    let few = || carried(passed_on(&shell));
    if can_arm() && SANDBOX_SIGNS.iter().any(|sign| shell.contains_key(*sign)) {
        return few();
    }
    // An account with no home that it can write to must still be able to start a card.
    save(&shell).unwrap_or_else(|error| {
        if !can_arm() {
            note(&format!(
                "only PATH and a few more of this shell's variables are kept: {error}. To keep all, \
                 make room there, or set XDG_STATE_HOME to a folder that you can write to"
            ));
        }
        few()
    })
}

/// Writes the file of a shell's variables, and returns the few that the daemon stores, its path
/// among them.
pub fn save(shell: &Environment) -> io::Result<Environment> {
    let mut variables = passed_on(shell);
    // `sudo` and `su` can leave another person's folders set.
    for name in ["HOME", "XDG_STATE_HOME"] {
        if (variables.get(name)).is_some_and(|folder| belongs_to_another_user(Path::new(folder))) {
            variables.remove(name);
        }
    }
    let folder = paths::state_folder_of(&|name| variables.get(name).cloned());
    let lookup = |name: &str| shell.get(name).cloned();
    resolve_temporary_links(&mut variables, &lookup);
    let mut stored = carried(variables.clone());

    // The env file may hold secrets that do not look it, and `env forget` must be the end of those.
    if let Ok(file) = EnvFile::load(&paths::config_folder(&lookup)) {
        let kept = file.variables();
        variables.retain(|name, value| kept.get(name) != Some(value));
    }
    drop_largest(&mut variables);
    let path = variables.get("PATH").cloned().unwrap_or_default();
    let path_fallbacks = (path.split(':'))
        .filter(|folder| folder.starts_with('/'))
        .filter_map(|folder| Some((folder.into(), logins::path_fallback(folder, &lookup)?)))
        .collect();
    let saved = SavedEnvironment {
        variables,
        path_fallbacks,
    };
    let file = saved.save(&folder)?;
    stored.insert(SAVED_FILE.into(), file.to_string_lossy().into());
    Ok(stored)
}

/// In each variable that is a path or a list of paths. A login's own are renewed instead.
fn resolve_temporary_links(variables: &mut Environment, lookup: Lookup) {
    for (name, value) in variables {
        if !LOGIN_VARIABLES.contains(&name.as_str()) {
            let paths = value.split(':');
            let paths =
                paths.map(|path| logins::permanent_path(path, lookup).unwrap_or(path.into()));
            *value = paths.collect::<Vec<_>>().join(":");
        }
    }
}

fn drop_largest(variables: &mut Environment) {
    let sizes = variables.iter();
    let mut sizes: Vec<_> =
        (sizes.map(|(name, value)| (name.len() + value.len(), name.clone()))).collect();
    sizes.sort();
    let (mut total, mut dropped) = (0, Vec::new());
    for (bytes, name) in sizes {
        total += bytes;
        if total > VARIABLES_BYTES {
            variables.remove(&name);
            dropped.push(name);
        }
    }
    if !dropped.is_empty() {
        note(&format!(
            "only {} KiB of variables are kept. To pass on the rest: stib env keep {}",
            VARIABLES_BYTES / 1024,
            dropped.join(" ")
        ));
    }
}

/// Notes the login of a person's call, for the cards whose own has ended. This writes nothing
/// unless the login has changed.
pub fn record_login() {
    if can_arm() || agent_process::has_agents_variables() {
        return;
    }
    let before = LatestLogin::load(&sys::variable);
    let after = before.after_call(&sys::variable);
    if after != before && agent_process::find().is_none() {
        // The verb does not depend on it, and the next call tries again.
        let _ = after.save(&sys::variable);
    }
}

/// Tells a person. An agent's secrets are the env file's, or were named as it became a card.
pub fn name_secrets_left_behind() {
    let file = EnvFile::load(&paths::config_folder(&sys::variable));
    if let Some(advice) = file
        .ok()
        .filter(|_| !can_arm())
        .as_ref()
        .and_then(env::advice)
    {
        note(&advice);
    }
}
