//! Pi's command line.

use std::path::PathBuf;

use super::flags::FLAGS;
use crate::agents::briefing::briefing;
use crate::agents::flags::CommandLine;
use crate::agents::protocol::session::Session;
use crate::api::workers::Assignment;
use crate::sys::paths::{self, Lookup};

const BRIEFING_FLAG: &str = "--append-system-prompt";
const INSTRUCTIONS: &str = "APPEND_SYSTEM.md";

pub fn settings_folder(lookup: Lookup) -> PathBuf {
    paths::named_or_at_home(lookup, "PI_CODING_AGENT_DIR", ".pi/agent")
}

pub fn arguments(assignment: &Assignment, session: &mut Session) -> Vec<String> {
    let own = CommandLine::new(&assignment.setup.agent, &FLAGS);
    let mut arguments = own.headless(session);
    if let Some(file) = instructions(assignment, &own, session) {
        arguments.extend([BRIEFING_FLAG.into(), file.to_string_lossy().into()]);
    }
    arguments.extend(["--mode", "rpc", BRIEFING_FLAG].map(String::from));
    arguments.push(briefing(assignment));
    arguments
}

/// The file of instructions that Pi adds to its system prompt by itself. The briefing's flag turns
/// that off, so Stib passes the file too. Pi would take the name of a missing file for the text
/// itself.
fn instructions(assignment: &Assignment, own: &CommandLine, session: &Session) -> Option<PathBuf> {
    let directory = &assignment.setup.directory;
    let folder = match own.last("--agent-dir") {
        Some(folder) => directory.join(folder),
        None => settings_folder(&|name| session.variables.get(name).cloned()),
    };
    // Only the flag shows that the person trusts the project.
    let project = own.has("--approve").then(|| directory.join(".pi"));
    let mut files = project
        .into_iter()
        .chain([folder])
        .map(|folder| folder.join(INSTRUCTIONS));
    files.find(|file| file.is_file() && !own.has(BRIEFING_FLAG))
}
