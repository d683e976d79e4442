//! `stib setup`: what Stib adds to an agent's own settings, and taking that out again.

mod claude;
mod codex;
mod edits;
mod pi;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::api::WORKER_VARIABLE;
use crate::api::calls::Call;
use crate::api::replies::Status;
use crate::cli::daemon::Daemon;
use crate::cli::failure::Failure;
use crate::cli::layout::{lines, path};
use crate::cli::output::{Printed, note};
use crate::cli::{Outcome, env, status};
use crate::config::env_file::EnvFile;
use crate::model::agent::AgentKind;
use crate::model::refusal::Refusal;
use crate::sys::{self, paths};
use edits::Edits;

fn folder(agent: AgentKind) -> PathBuf {
    paths::agent_folder(agent, &sys::variable)
}

pub fn is_installed(agent: AgentKind) -> bool {
    let folder = folder(agent);
    match agent {
        AgentKind::Claude => claude::is_installed(&folder),
        AgentKind::Pi => pi::is_installed(&folder),
        _ => codex::is_installed(&folder),
    }
}

/// Writes Claude Code's plugin or Pi's package into a folder of Stib's own.
pub fn write_files(agent: AgentKind, folder: &Path) -> io::Result<()> {
    let mut edits = Edits::default();
    match agent {
        AgentKind::Claude => claude::add_plugin(folder, &mut edits)?,
        _ => pi::add_package(folder, &mut edits),
    }
    edits.apply(folder).map(drop)
}

/// This program, by the name on PATH if it has one there: that is the one that outlasts an update.
fn own_path() -> io::Result<String> {
    let own = paths::sibling("stib")?;
    let found = paths::find_program("stib", &sys::variable("PATH").unwrap_or_default());
    let is_own =
        |found: &PathBuf| found.is_absolute() && found.canonicalize().is_ok_and(|real| real == own);
    Ok(found.filter(is_own).unwrap_or(own).to_string_lossy().into())
}

pub fn perform(agent: AgentKind, undo: bool) -> Outcome {
    if sys::variable(WORKER_VARIABLE).is_some() {
        return Err(Refusal::PersonOnly("change an agent's settings").into());
    }
    let (folder, mut edits) = (folder(agent), Edits::default());
    let planned = match (agent, undo) {
        (AgentKind::Claude, false) => claude::install(&folder, &mut edits),
        (AgentKind::Claude, true) => claude::uninstall(&folder, &mut edits),
        (AgentKind::Pi, false) => pi::install(&folder, &mut edits),
        (AgentKind::Pi, true) => pi::uninstall(&folder, &mut edits),
        (_, false) => codex::install(&folder, &mut edits),
        (_, true) => codex::uninstall(&folder, &mut edits),
    };
    planned
        .map_err(|error| Failure::new("CONFIG_INVALID", format!("{error}. Nothing was changed")))?;
    let changed = edits.apply(&folder)?;
    let name = agent.name();
    let mut text = vec![match (undo, changed.is_empty()) {
        (false, false) => format!("set up {name}:"),
        (false, true) => format!("{name} is already set up"),
        (true, false) => format!("took Stib out of {name}:"),
        (true, true) => format!("{name} has nothing from `stib setup`"),
    }];
    text.extend(changed.iter().map(|file| format!("  {}", path(file))));
    if !undo {
        text.push(format!(
            "Sessions that you start from now on can arm waits. To take this out: stib setup {name} --undo"
        ));
        advise(name);
    }
    let changed: Vec<_> = changed.iter().map(|file| file.to_string_lossy()).collect();
    let data = json!({"agent": name, "installed": is_installed(agent), "changed": changed});
    Ok(Printed::new(data, lines(text)))
}

/// Says what would still keep a session from being woken.
fn advise(agent: &str) {
    let search_path = sys::variable("PATH").unwrap_or_default();
    for program in ["stib", agent] {
        if paths::find_program(program, &search_path).is_none() {
            note(&format!(
                "{program} is not on PATH. Sessions will need it there"
            ));
        }
    }
    let found =
        Daemon::find_or_start().and_then(|mut daemon| daemon.call::<Status>(&Call::Status {}));
    let caveat = found.map_or_else(
        |failure| Some(failure.error.message),
        |found| status::caveat(&found),
    );
    let env_file = EnvFile::load(&paths::config_folder(&sys::variable));
    let credentials =
        env_file.map_or_else(|error| Some(error.to_string()), |file| env::advice(&file));
    for remark in caveat.into_iter().chain(credentials) {
        note(&remark);
    }
}
