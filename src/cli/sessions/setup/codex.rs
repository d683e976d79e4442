//! Codex needs no hooks, since its app-server tells all that a relay has to know. It gets a file of
//! rules that let the harmless verbs out of its sandbox, and a paragraph in its instructions.

use std::io;
use std::path::Path;

use serde_json::json;

use super::edits::{self, Edits};
use crate::agents::briefing;
use crate::agents::verbs::HARMLESS_VERBS;

const RULES: &str = "rules/stib.rules";
/// Codex reads the first of these that is not empty.
const INSTRUCTIONS: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const BEGIN: &str = "<!-- From `stib setup codex`, which rewrites this up to the next comment. -->";
const END: &str = "<!-- End of what `stib setup codex` has added. -->";
const SANDBOX_ADVICE: &str = "\
The sandbox lets through the `stib` commands that read or watch. Run `stib monitor add` with \
escalated permissions.";

pub fn is_installed(folder: &Path) -> bool {
    folder.join(RULES).exists()
}

pub fn install(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    let mut rules = format!(
        "# From `stib setup codex`. These commands read, or arm a wait that runs no command.\n\
         # Without the next line, any program called stib would match.\n\
         host_executable(name = \"stib\", paths = [{}])\n",
        json!(super::own_path()?)
    );
    for verb in HARMLESS_VERBS {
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
    let text = match around_block(&text) {
        Some((before, after)) => format!("{before}{block}{after}"),
        None if text.is_empty() => format!("{block}\n"),
        None => format!("{text}\n{block}\n"),
    };
    edits.write(file, text);
    edits.write(folder.join(RULES), rules);
    Ok(())
}

pub fn uninstall(folder: &Path, edits: &mut Edits) -> io::Result<()> {
    for file in INSTRUCTIONS.map(|name| folder.join(name)) {
        let text = edits::read(&file)?.unwrap_or_default();
        let Some((before, after)) = around_block(&text) else {
            continue;
        };
        let after = after.strip_prefix('\n').unwrap_or(after);
        // The line break that setup has put before it, unless the person's lines would then join.
        let is_spare = |rest: &&str| after.is_empty() || rest.ends_with('\n');
        let before = before.strip_suffix('\n').filter(is_spare).unwrap_or(before);
        match [before, after].concat() {
            left if left.is_empty() && !file.is_symlink() => edits.remove(file),
            left => edits.write(file, left),
        }
    }
    edits.remove(folder.join(RULES));
    Ok(())
}

fn around_block(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.rsplit_once(END)?;
    Some((before.rsplit_once(BEGIN)?.0, after))
}
