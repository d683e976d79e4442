//! What Codex's sandbox keeps an agent from doing.

use std::fs;

use super::flags::FLAGS;
use super::launch;
use crate::agents::flags::CommandLine;
use crate::model::agent::AgentSpec;
use crate::sys;

const SETTING: &str = "sandbox_mode";
const NO_SANDBOX: &str = "danger-full-access";

/// Whether Codex can commit in a linked worktree without asking to leave its sandbox. That keeps the
/// worktree's git directory read-only, even if `--add-dir` names the repository.
pub fn can_commit(agent: &AgentSpec) -> bool {
    mode(&CommandLine::new(agent, &FLAGS)).as_deref() == Some(NO_SANDBOX)
}

/// The sandbox that the flags choose, or else the person's settings.
fn mode(own: &CommandLine) -> Option<String> {
    let bypassed = own.has("--dangerously-bypass-approvals-and-sandbox");
    let overridden = || {
        let pairs = own
            .values("--config")
            .into_iter()
            .filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.rev().find(|(key, _)| key.trim() == SETTING)?;
        Some(value.trim().trim_matches(['"', '\'']))
    };
    let configured = || {
        let text = fs::read_to_string(launch::home(&sys::variable).join("config.toml")).ok()?;
        Some(
            text.parse::<toml::Table>()
                .ok()?
                .get(SETTING)?
                .as_str()?
                .into(),
        )
    };
    let reviewed = own.has("--approve-for-me").then_some("workspace-write");
    let flagged = own
        .last("--sandbox")
        .or(bypassed.then_some(NO_SANDBOX))
        .or(reviewed);
    flagged
        .or_else(overridden)
        .map(String::from)
        .or_else(configured)
}
