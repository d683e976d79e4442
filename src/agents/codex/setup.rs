//! `stib setup codex`. Codex needs no hooks, since its app-server reports all that a relay needs.
//! It gets a file of rules that let the harmless verbs out of its sandbox, and a paragraph in its
//! instructions.

use std::io;

use serde_json::json;

use super::launch::home;
use crate::agents::briefing;
use crate::agents::setup::edits::{self, Edits};
use crate::agents::setup::{Installer, Setup};
use crate::agents::verbs::harmless_verbs;

const RULES: &str = "rules/stib.rules";
/// Codex reads the first of these files that is not empty.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const BEGIN: &str = "<!-- From `stib setup codex`, which rewrites this up to the next comment. -->";
const END: &str = "<!-- End of what `stib setup codex` has added. -->";
const SANDBOX_ADVICE: &str = "\
Run `stib job start`, `when log`, `when unit`, `emit` and `monitor add` with escalated permissions. \
The sandbox lets the others through.";

pub const INSTALLER: Installer = Installer {
    folder: home,
    is_installed,
    install,
    uninstall,
    plugin: None,
    named_program,
    other_problem: |_| None,
};

fn is_installed(setup: &Setup) -> bool {
    setup.folder.join(RULES).exists()
}

/// The program that the installed rules let through.
fn named_program(setup: &Setup) -> Option<String> {
    let rules = edits::read(&setup.folder.join(RULES)).ok()??;
    let (_, rest) = rules.split_once("paths = [")?;
    serde_json::from_str(rest.lines().next()?.strip_suffix("])")?).ok()
}

fn install(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    let folder = &setup.folder;
    let mut rules = format!(
        "# From `stib setup codex`. These commands read, or arm a wait that runs no command.\n\
         # Without the next line, any program called stib would match.\n\
         host_executable(name = \"stib\", paths = [{}])\n",
        json!(setup.program)
    );
    for verb in harmless_verbs() {
        let words: Vec<&str> = ["stib"].into_iter().chain(verb.split(' ')).collect();
        rules += &format!(
            "prefix_rule(pattern = {}, decision = \"allow\")\n",
            json!(words)
        );
    }
    let [preferred, usual] = INSTRUCTIONS.map(|name| folder.join(name));
    let is_overridden = edits::read(&preferred)?.is_some_and(|text| !text.trim().is_empty());
    let file = if is_overridden { preferred } else { usual };
    let block = format!(
        "{BEGIN}\n{}\n\n{SANDBOX_ADVICE}\n{END}",
        briefing::for_terminal()
    );
    let text = edits::read(&file)?.unwrap_or_default();
    let action = match around_block(&text) {
        Some(_) => "Put this in place of the same part of it",
        None => "Add this to its end",
    };
    let text = match around_block(&text) {
        Some((before, after)) => format!("{before}{block}{after}"),
        None if text.is_empty() => format!("{block}\n"),
        None => format!("{text}\n{block}\n"),
    };
    edits.write(file, Some(text), (action, &block))?;
    let by_hand = ("Have it hold this", rules.trim_end());
    edits.write(folder.join(RULES), Some(rules.clone()), by_hand)
}

fn uninstall(setup: &Setup, edits: &mut Edits) -> io::Result<()> {
    let folder = &setup.folder;
    for file in INSTRUCTIONS.map(|name| folder.join(name)) {
        let text = edits::read(&file)?.unwrap_or_default();
        let Some((before, after)) = around_block(&text) else {
            continue;
        };
        let after = after.strip_prefix('\n').unwrap_or(after);
        // Removes the line break that set-up put before the block, unless the person's lines would
        // then join.
        let is_spare = |rest: &&str| after.is_empty() || rest.ends_with('\n');
        let before = before.strip_suffix('\n').filter(is_spare).unwrap_or(before);
        let left = Some([before, after].concat());
        let left = left.filter(|left| !left.is_empty() || file.is_symlink());
        let action = "Take out these two lines, and all between them";
        edits.write(file, left, (action, &format!("{BEGIN}\n{END}")))?;
    }
    edits.write(folder.join(RULES), None, ("Remove it", ""))
}

fn around_block(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.rsplit_once(END)?;
    Some((before.rsplit_once(BEGIN)?.0, after))
}
