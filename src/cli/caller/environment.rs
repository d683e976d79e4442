//! Saving the caller's environment variables for a card or a wait.

use std::io;
use std::path::Path;

use super::identity::can_arm;
use super::{agent_process, reexec};
use crate::agents;
use crate::cli::render::output::note;
use crate::config::belongs_to_another_user;
use crate::config::env_file::EnvFile;
use crate::config::latest_login::{LOGIN_VARIABLES, LatestLogin};
use crate::config::saved_environment::{SavedEnvironment, VARIABLES_BYTES};
use crate::model::environment::{Environment, SAVED_FILE, passed_on, storable};
use crate::sys::paths::{self, Lookup};
use crate::sys::{self, logins};

/// The variables for the daemon to store, from which a worker can later rebuild this shell's
/// environment.
pub fn for_storing() -> Environment {
    if reexec::has_card_environment() {
        return Environment::new();
    }
    let shell: Environment = sys::variables().collect();
    // The minimal set is enough for an agent's wait, which also gets its card's saved variables.
    let minimal = || storable(passed_on(&shell));
    // A sandbox's proxy and temporary folder are of no use outside it.
    let mut sandboxes = agents::terminal_uis().filter_map(|(_, ui)| ui.sandbox_variable);
    if can_arm() && sandboxes.any(|name| shell.contains_key(name)) {
        return minimal();
    }
    // An account with no home that it can write to must still be able to start a card.
    save(&shell).unwrap_or_else(|error| {
        if !can_arm() {
            note(&format!(
                "only PATH and a few more of this shell's variables are kept: {error}. To keep all, \
                 make room there, or set XDG_STATE_HOME to a folder that you can write to"
            ));
        }
        minimal()
    })
}

/// Saves a shell's variables to a file, and returns the few that the daemon stores, which include
/// that file's path.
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
    let mut stored = storable(variables.clone());

    // Values from the env file are not saved. They may be secrets that do not look like secrets,
    // and `stib env forget` must remove the only copy.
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

/// Resolves links that will not outlast the shell, in each variable that is a path or a list of
/// paths. The variables that belong to a login are skipped, since they are renewed from the latest
/// login.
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

/// Removes the largest variables until the rest fit in `VARIABLES_BYTES`, and tells the caller.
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

/// Records the login that a person calls from, for use by cards whose own login has ended. This
/// writes nothing unless the login has changed.
pub fn record_login() {
    if can_arm() || agent_process::has_agent_variables() {
        return;
    }
    let before = LatestLogin::load(&sys::variable);
    let after = before.after_call(&sys::variable);
    if after != before && agent_process::find().is_none() {
        // The verb does not depend on the record, and the next call tries again.
        let _ = after.save(&sys::variable);
    }
}
