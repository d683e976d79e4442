//! What a card waits for, in the few words that lists and notifications use.

use serde::{Deserialize, Serialize};

use super::family::Family;
use super::list::Waits;
use super::{CARD_KIND, Wait};

/// A wait that keeps its card from being done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitingFor {
    pub kind: String,
    pub description: String,
}

impl WaitingFor {
    fn noun(&self) -> &str {
        match self.kind.as_str() {
            "actions" => "CI",
            "pr" => "its pull request",
            "job" => "a job",
            CARD_KIND => "other cards",
            "monitor" => "a monitor",
            "time" => "a time",
            "event" => "an event",
            "file" => "a file",
            "log" => "a log",
            "exit" => "a process",
            "port" => "a port",
            "unit" => "a unit",
            other => other,
        }
    }
}

/// Such as `waiting for CI` or `waiting for a job and other cards`. `None` if there is no wait.
pub fn waiting_words(waits: &[WaitingFor]) -> Option<String> {
    let mut nouns = Vec::new();
    for noun in waits.iter().map(WaitingFor::noun) {
        if !nouns.contains(&noun) {
            nouns.push(noun);
        }
    }
    Some(match nouns.split_last()? {
        (only, []) => format!("waiting for {only}"),
        (last, others) => format!("waiting for {} and {last}", others.join(", ")),
    })
}

impl Waits {
    pub fn waiting_for(&self) -> Vec<WaitingFor> {
        let brief = |wait: &Wait| WaitingFor {
            kind: wait.trigger.kind().into(),
            description: wait.description.clone(),
        };
        self.unfinished().map(brief).collect()
    }

    /// Whether a wait is for work that is under way, and will end by itself: a job, CI or other cards.
    pub fn await_work_under_way(&self) -> bool {
        self.unfinished().any(|wait| {
            let family = wait.trigger.family();
            matches!(family, Family::Job | Family::Actions | Family::PullRequest)
                || wait.trigger.kind() == CARD_KIND
        })
    }
}
