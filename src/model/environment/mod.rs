//! Which of a caller's variables are passed on, and which few of those the daemon may store.

mod per_process;
mod secrets;

use std::collections::BTreeMap;

pub type Environment = BTreeMap<String, String>;

const VALUE_BYTES: usize = 32 * 1024;

/// The stored variable that names the owner's file with the caller's whole environment.
pub const SAVED_FILE: &str = "STIB_ENVIRONMENT";
/// In a wait's variables, names the file of the shell that armed the wait. [`SAVED_FILE`] then
/// names the card's file.
pub const WAITS_SAVED_FILE: &str = "STIB_WAIT_ENVIRONMENT";

/// Variables that are safe to store, and enough to find an agent's tools and settings.
const STORABLE: &[&str] = &[
    SAVED_FILE,
    WAITS_SAVED_FILE,
    "PATH",
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LC_NUMERIC",
    "LC_TIME",
    "TZ",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_DIR",
    "GH_CONFIG_DIR",
];

/// The part of `variables` that may be stored with a card or a wait.
pub fn storable(variables: impl IntoIterator<Item = (String, String)>) -> Environment {
    variables
        .into_iter()
        .filter(|(name, _)| STORABLE.contains(&name.as_str()))
        .filter(|(_, value)| value.len() <= VALUE_BYTES && !value.contains('\0'))
        .collect()
}

/// The part of a shell's variables that an agent or a command gets later.
pub fn passed_on(shell: &Environment) -> Environment {
    let mut variables = shell.clone();
    variables.retain(|name, value| {
        !per_process::is_per_process(name, value, shell) && !is_secret(name, value)
    });
    variables
}

/// The names of a shell's secrets, which only the env file passes on.
pub fn secrets(shell: &Environment) -> impl Iterator<Item = &str> {
    let found = shell.iter().filter(|(name, value)| {
        !per_process::is_per_process(name, value, shell) && is_secret(name, value)
    });
    found.map(|(name, _)| name.as_str())
}

fn is_secret(name: &str, value: &str) -> bool {
    !STORABLE.contains(&name) && secrets::looks_secret(name, value)
}

/// Renumbers the complete `GIT_CONFIG_KEY_n` and `GIT_CONFIG_VALUE_n` pairs. Git refuses to run if
/// half of a pair below `GIT_CONFIG_COUNT` is missing, as when that half was a secret.
pub fn renumber_git_settings(variables: &mut Environment) {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    let names = |index: usize| ["KEY", "VALUE"].map(|part| format!("GIT_CONFIG_{part}_{index}"));
    let Some(Ok(count)) = variables.get(COUNT).map(|count| count.parse::<usize>()) else {
        return;
    };
    let mut whole = 0;
    for index in 0..count.min(VALUE_BYTES) {
        if let [Some(key), Some(value)] = names(index).map(|name| variables.remove(&name)) {
            variables.extend(names(whole).into_iter().zip([key, value]));
            whole += 1;
        }
    }
    variables.insert(COUNT.into(), whole.to_string());
}

/// The variables that list the folders in which code is looked for.
pub const SEARCH_PATHS: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH"];

/// Removes relative folders, where an agent may write, from the search paths for code.
pub fn drop_relative_folders(variables: &mut Environment) {
    for name in SEARCH_PATHS {
        let absolute = variables.remove(name).as_deref().and_then(absolute_folders);
        variables.extend(absolute.map(|list| (name.into(), list)));
    }
}

/// A search path without its relative folders. `None` in place of an empty one, which means the
/// current directory too.
pub fn absolute_folders(list: &str) -> Option<String> {
    let absolute: Vec<&str> = list.split(':').filter(|one| one.starts_with('/')).collect();
    (!absolute.is_empty()).then(|| absolute.join(":"))
}
