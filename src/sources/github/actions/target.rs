//! The input that a caller gives for a watch, and the run or commit that this resolves to.

use clap::Args;
use serde::{Deserialize, Serialize};

use crate::model::text::{shorten, trimmed};
use crate::sources::github::address::{Repo, encode};

pub const DEFAULT_TAIL: usize = 15;
pub const LONGEST_TAIL: usize = 200;
const WORD_BYTES: usize = 1000;

#[derive(Debug, Clone, Default, PartialEq, Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The repository [default: the checkout's GitHub remotes]
    #[arg(long, value_name = "OWNER/REPO", value_parser = word)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The commit that this branch is at on GitHub now [default: the checkout's HEAD]
    #[arg(long, value_name = "NAME", value_parser = word, allow_hyphen_values = true, conflicts_with_all = ["commit", "run"])]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// A commit's hash, or the start of it
    #[arg(long, value_name = "SHA", value_parser = word, conflicts_with = "run")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// One run alone, by its id or the address of any of its pages
    #[arg(long, value_name = "ID|URL", value_parser = word, conflicts_with_all = ["workflow", "event"])]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// How many last log lines follow each failed job's cause, at most 200 [default: 15]
    #[arg(long, value_name = "N", value_parser = tail)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<usize>,
    /// Only the runs of this workflow, by its name or its file's
    #[arg(long, value_name = "NAME", value_parser = word)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    /// Only the runs that this event started, such as push or pull_request
    #[arg(long, value_name = "NAME", value_parser = word)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
}

impl Input {
    pub fn tail_lines(&self) -> usize {
        self.tail.unwrap_or(DEFAULT_TAIL).min(LONGEST_TAIL)
    }
}

pub fn word(typed: &str) -> Result<String, String> {
    match trimmed(typed) {
        "" => Err("it is empty. Give a value, or leave the option out".into()),
        word if word.len() > WORD_BYTES => Err(format!("it is longer than {WORD_BYTES} bytes")),
        word => Ok(word.into()),
    }
}

pub fn tail(typed: &str) -> Result<usize, &'static str> {
    match trimmed(typed).parse::<usize>() {
        Ok(lines) => Ok(lines.min(LONGEST_TAIL)),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Ok(LONGEST_TAIL),
        Err(_) => Err("give a whole number of lines, such as 40"),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    Run { repo: Repo, id: u64 },
    Commit(Commit),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// The repositories to poll. A fork's checkout has several, since a pull request's runs belong
    /// to its base.
    pub repos: Vec<Repo>,
    /// The checkout's other remotes on GitHub, which the login cannot see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<Repo>,
    pub sha: String,
    /// The branch that `sha` was taken from. The watch stays on `sha` when the branch moves.
    pub branch: Option<String>,
    pub workflow: Option<String>,
    pub event: Option<String>,
}

impl Commit {
    /// The options that narrow the watch, as they would be typed.
    pub fn filter_options(&self) -> Vec<String> {
        [("workflow", &self.workflow), ("event", &self.event)]
            .into_iter()
            .filter_map(|(option, value)| {
                Some(format!("--{option} {}", shorten(value.as_ref()?, 40)))
            })
            .collect()
    }
}

impl Target {
    pub fn repos(&self) -> &[Repo] {
        match self {
            Self::Run { repo, .. } => std::slice::from_ref(repo),
            Self::Commit(commit) => &commit.repos,
        }
    }

    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Run { .. } => None,
            Self::Commit(commit) => commit.branch.as_deref(),
        }
    }

    /// Whether the caller has named the run, workflow or event that it wants.
    pub fn is_narrowed(&self) -> bool {
        match self {
            Self::Run { .. } => true,
            Self::Commit(commit) => commit.workflow.is_some() || commit.event.is_some(),
        }
    }

    /// A key that is equal for targets that have the same runs, however they were named.
    pub fn key(&self) -> String {
        match self {
            Self::Run { repo, id } => format!("{}/runs/{id}", repo.key()),
            Self::Commit(commit) => {
                let mut repos: Vec<String> = commit.repos.iter().map(Repo::key).collect();
                repos.sort();
                let mut key = format!("{}@{}", repos.join(","), commit.sha);
                for (name, value) in [("workflow", &commit.workflow), ("event", &commit.event)] {
                    key.extend(
                        value
                            .iter()
                            .map(|value| format!(";{name}={}", encode(&value.to_lowercase()))),
                    );
                }
                key
            }
        }
    }

    pub fn description(&self) -> String {
        match self {
            Self::Run { repo, id } => format!("{repo} run {id}"),
            Self::Commit(commit) => {
                let branch = commit
                    .branch
                    .as_ref()
                    .map(|branch| shorten(branch, 60) + "@");
                let sha: String = commit.sha.chars().take(7).collect();
                let mut words: Vec<String> =
                    commit.repos.iter().take(1).map(Repo::to_string).collect();
                words.push(branch.unwrap_or_default() + &sha);
                words.extend(commit.filter_options());
                words.join(" ")
            }
        }
    }
}
