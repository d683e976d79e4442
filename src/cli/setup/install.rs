//! `stib setup`, and what it prints.

use std::path::Path;

use serde_json::json;

use crate::agents;
use crate::agents::setup::edits::ByHand;
use crate::api::WORKER_VARIABLE;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{lines, path};
use crate::cli::render::output::note;
use crate::client::caveat;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::model::agent::AgentKind;
use crate::model::refusal::Refusal;
use crate::sys::{self, paths};

pub fn perform(agent: AgentKind, undo: bool) -> Outcome {
    if sys::variable(WORKER_VARIABLE).is_some() {
        return Err(Refusal::PersonOnly("change an agent's settings").into());
    }
    let setup = agents::setup_of(agent, &sys::variable)?;
    let planned = match undo {
        true => setup.uninstall(),
        false => setup.install(),
    };
    let edits = planned
        .map_err(|error| Failure::new("CONFIG_INVALID", format!("{error}. Nothing was changed")))?;
    edits.remarks.iter().for_each(|remark| note(remark));
    let (changed, by_hand) = (edits.apply()?, &edits.by_hand);
    let name = agent.name();
    let mut text = vec![match (undo, changed.is_empty()) {
        (false, _) if !by_hand.is_empty() => format!("{name} is set up only in part:"),
        (true, _) if !by_hand.is_empty() => format!("Stib is out of {name} only in part:"),
        (false, false) => format!("set up {name}:"),
        (false, true) => format!("{name} is already set up"),
        (true, false) => format!("took Stib out of {name}:"),
        (true, true) => format!("{name} has nothing from `stib setup`"),
    }];
    text.extend(changed.iter().map(|file| format!("  {}", path(file))));
    text.extend(by_hand.iter().map(instructions));
    if !undo {
        let when = match by_hand.is_empty() {
            true => "from now on",
            false => "after that",
        };
        text.push(format!(
            "Sessions that you start {when} can arm waits. To take this out: stib setup {name} --undo"
        ));
        advise(name);
    }
    let changed: Vec<_> = changed.iter().map(|file| file.to_string_lossy()).collect();
    let installed = setup.is_installed();
    let data =
        json!({"agent": name, "installed": installed, "changed": changed, "byHand": by_hand});
    Ok(Printed::new(data, lines(text)))
}

/// Words a change that the person has to make. The text is not indented, so that it can be copied.
fn instructions(ByHand { file, action, text }: &ByHand) -> String {
    let file = path(Path::new(file));
    match text.is_empty() {
        true => format!("\n{file} is read-only. {action}\n"),
        false => format!("\n{file} is read-only. {action}:\n\n{text}\n"),
    }
}

/// Prints anything that would still keep a session from being woken.
fn advise(agent: &str) {
    let search_path = sys::variable("PATH").unwrap_or_default();
    for program in ["stib", agent] {
        if paths::find_program(program, &search_path).is_none() {
            note(&format!(
                "{program} is not on PATH. Sessions will need it there"
            ));
        }
    }
    let found = Daemon::find_or_start().and_then(|mut daemon| daemon.status());
    let caveat = found.map_or_else(
        |failure| Some(failure.error.message),
        |found| caveat::caveat(&found),
    );
    for remark in caveat.into_iter().chain(credentials::advice_or_error()) {
        note(&remark);
    }
}
