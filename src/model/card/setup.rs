//! Where and how a card's agent is started.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::spending::SpendingLimits;
use crate::model::agent::AgentSpec;
use crate::model::board::project::is_plain_absolute;
use crate::model::environment::Environment;
use crate::model::refusal::Refusal;
use crate::model::text::clean_line;

const BRANCH_BYTES: usize = 4096;

/// The settings that a card's agent is started with, the first time and at every resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub agent: AgentSpec,
    pub directory: PathBuf,
    pub worktree: Option<Worktree>,
    /// Further folders in which the card's commands may run.
    pub worktrees: Vec<PathBuf>,
    pub environment: Environment,
    pub allow_monitors: bool,
    /// The agent may start other cards, and message and stop them.
    pub can_delegate: bool,
    #[serde(default)]
    pub base: Option<Base>,
    #[serde(default)]
    pub limits: SpendingLimits,
}

impl Setup {
    /// Only an agent of the same kind could resume the card's conversation.
    pub fn replace_agent(&mut self, agent: AgentSpec) -> Result<(), Refusal> {
        agent.check()?;
        if agent.kind != self.agent.kind {
            let kind = self.agent.kind.name();
            return Err(Refusal::Invalid(format!(
                "the card's agent stays {kind}. Start another card"
            )));
        }
        self.agent = agent;
        Ok(())
    }
}

/// Where in its repository a card started, as it was before the agent could change anything.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Base {
    pub commit: String,
    /// The full name of the branch that `commit` was the tip of, if any.
    pub branch: Option<String>,
    /// The git directory of the card's checkout.
    pub git_dir: PathBuf,
}

impl Base {
    /// Each part becomes an argument of git's, so none may look like an option.
    pub fn check(&self) -> Result<(), Refusal> {
        let is_id = matches!(self.commit.len(), 40 | 64)
            && self.commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_full_name = |name: &String| {
            name.starts_with("refs/") && name.len() <= BRANCH_BYTES && *name == clean_line(name)
        };
        match is_id && self.branch.iter().all(is_full_name) && is_plain_absolute(&self.git_dir) {
            true => Ok(()),
            false => Err(Refusal::Invalid(
                "give the base as a commit's full id, a branch's full name and an absolute path"
                    .into(),
            )),
        }
    }
}

/// A git worktree that was made for a card, and is removed when the card is deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    pub branch: String,
}

/// Replacements for a directory that may have vanished. Only a worker can see which of them exist.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Substitutes {
    /// Best first. None of them is outside the directory's worktree.
    pub folders: Vec<PathBuf>,
    /// The worktree that the directory lies in, if that is not the repository itself.
    pub worktree: Option<PathBuf>,
    /// The card's agent works in `worktree`, so without it none of the card's commands may run.
    pub is_agents_worktree: bool,
}
