//! The log lines and the facts that explain one failed job.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::excerpt::Cause;
use crate::sources::github::actions::runs::{Job, Run};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedLog {
    pub job: String,
    pub workflow: String,
    pub run_id: u64,
    pub attempt: u32,
    pub conclusion: Option<String>,
    pub step: Option<String>,
    pub url: String,
    pub available: bool,
    /// The lines that end at the error. With no log, the lines of the job's annotations.
    #[serde(with = "as_text")]
    pub tail: Vec<String>,
    /// The cause, and then the tail.
    #[serde(default, with = "as_text")]
    pub excerpt: Vec<String>,
    /// Stored apart from `excerpt`, so that a report can shorten the tail and keep the cause.
    #[serde(default)]
    pub cause: Cause,
    pub path: Option<PathBuf>,
    /// Why there is no log, or no file.
    pub note: Option<String>,
}

impl FailedLog {
    pub fn of(run: &Run, job: &Job) -> Self {
        Self {
            job: job.name.clone(),
            workflow: run.name.clone(),
            run_id: run.id,
            attempt: run.attempt,
            conclusion: job.conclusion.clone(),
            step: job.step.as_ref().map(|step| step.name.clone()),
            url: format!("{}/job/{}", run.url, job.id),
            available: false,
            tail: Vec::new(),
            excerpt: Vec::new(),
            cause: Cause::default(),
            path: None,
            note: None,
        }
    }

    /// The excerpt, with at most `tail` of the last lines.
    pub fn excerpt_with(&self, tail: usize) -> Vec<String> {
        self.cause.with_last(self.last_lines(tail))
    }

    pub fn cut_tail(&mut self, lines: usize) {
        self.excerpt = self.excerpt_with(lines);
        self.tail = self.last_lines(lines).to_vec();
    }

    pub fn last_lines(&self, count: usize) -> &[String] {
        &self.tail[self.tail.len().saturating_sub(count)..]
    }
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(lines: &[String], output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&lines.join("\n"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
        Ok(String::deserialize(input)?
            .lines()
            .map(String::from)
            .collect())
    }
}
