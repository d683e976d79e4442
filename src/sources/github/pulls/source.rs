//! Pull request watches as a source: the verb's words, and the check of a new wait's options.

use std::io;
use std::path::Path;

use serde_json::json;

use super::card_watches;
use super::options::{Goal, Input, Options};
use super::trust::parse_login;
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::Plan;
use crate::sources::github::actions::target::LONGEST_TAIL;
use crate::sources::source::{Source, Verb, Watcher};

/// What `--trust` does, worded to follow "only a person can".
pub const TO_TRUST: &str = "say whose comments an agent gets";

pub struct PullRequest;

impl Source for PullRequest {
    const VERB: Verb = Verb {
        kind: "pr",
        words: "pr watch",
        about: "Watch a pull request up to its merge; on a card this returns at once, and failed checks, reviews and conflicts wake the agent",
        briefing: "stib pr watch: your pull request's checks, reviews and conflicts, until merged.",
        needs_no_approval: true,
    };

    type Arguments = Input;
    type Options = Options;

    fn plan(options: Options, _: &Path, _: &Limits) -> Result<Plan, Refusal> {
        let pull = options.pull().ok_or(Refusal::WaitInvalid(
            "give the url as https://HOST/OWNER/REPO/pull/NUMBER".into(),
        ))?;
        let trust: Result<Vec<String>, String> = options
            .trust
            .iter()
            .map(|login| parse_login(login))
            .collect();
        let mut trust = trust.map_err(Refusal::WaitInvalid)?;
        trust.sort();
        trust.dedup();
        let options = Options {
            trust,
            tail: options.tail.min(LONGEST_TAIL),
            ..options
        };
        let until = match options.until {
            Goal::Merged => "merged",
            Goal::Ready => "ready to merge",
        };
        Ok(Plan {
            family: Family::PullRequest,
            key: json!([pull.key(), options.until, options.trust, options.tail]).to_string(),
            group: pull.key(),
            condition: format!("when {pull} needs work, and when it is {until}"),
            description: Some(pull.to_string()),
            person_only: (!options.trust.is_empty()).then_some(TO_TRUST),
            // The address as it was given may hold a token.
            spec: json!(Options {
                url: pull.url(),
                ..options
            }),
        })
    }

    fn watch(watcher: &mut dyn Watcher) -> io::Result<()> {
        card_watches::serve(watcher);
        Ok(())
    }
}
