//! What a caller types for a watch, and the options that this resolves to.

use std::fmt;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::trust::parse_login;
use crate::model::text::trimmed;
use crate::sources::github::actions::target::{DEFAULT_TAIL, tail, word};
use crate::sources::github::address::{GITHUB, Repo, parse_pull};

#[derive(Debug, Clone, Default, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The pull request [default: that of the checkout's branch]
    #[arg(value_name = "NUMBER|URL|BRANCH", value_parser = word)]
    pub pull_request: Option<String>,
    /// The repository that it is to be merged into [default: the checkout's GitHub remotes]
    #[arg(long, value_name = "OWNER/REPO", value_parser = word)]
    pub repo: Option<String>,
    /// When the wait ends: at the merge, or as soon as nothing blocks one
    #[arg(long, default_value = "merged", ignore_case = true)]
    pub until: Goal,
    /// For a person: also pass on what this author writes; may be repeated
    #[arg(long, value_name = "LOGIN", value_parser = parse_login, value_delimiter = ',')]
    pub trust: Vec<String>,
    /// How many last log lines follow each failed job's cause, at most 200 [default: 15]
    #[arg(long, value_name = "N", value_parser = tail)]
    pub tail: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    #[default]
    Merged,
    Ready,
}

/// A pull request's address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pull {
    pub repo: Repo,
    pub number: u32,
}

impl Pull {
    /// A key that is equal for all spellings of one pull request.
    pub fn key(&self) -> String {
        format!("{}#{}", self.repo.key(), self.number)
    }

    pub fn url(&self) -> String {
        format!(
            "https://{}/{}/pull/{}",
            self.repo.host, self.repo.name, self.number
        )
    }
}

impl fmt::Display for Pull {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo, self.number)
    }
}

/// The options of a `pr` wait, as the API takes them and as they are stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    pub url: String,
    #[serde(default)]
    pub until: Goal,
    #[serde(default)]
    pub trust: Vec<String>,
    #[serde(default = "default_tail")]
    pub tail: usize,
}

fn default_tail() -> usize {
    DEFAULT_TAIL
}

impl Options {
    pub fn pull(&self) -> Option<Pull> {
        let (repo, number) = parse_pull(trimmed(&self.url), GITHUB)?;
        Some(Pull {
            repo: repo?,
            number,
        })
    }

    pub fn new(pull: &Pull, input: &Input) -> Self {
        Self {
            url: pull.url(),
            until: input.until,
            trust: input.trust.clone(),
            tail: input.tail.unwrap_or(DEFAULT_TAIL),
        }
    }
}
