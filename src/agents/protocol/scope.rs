//! Which of a card's rules cover a request, and which rules the answer `always` adds. Agents save
//! their own "always" in the person's or the repository's settings, where it would hold for every
//! conversation, so Stib keeps the rules with the card.

use crate::agents::tool_calls::visible;
use crate::model::agent::Rule;
use crate::model::digest::digest;

#[derive(Clone, Default)]
pub struct Scope {
    /// What `always` would allow. Empty if the agent has no rule for the request.
    pub rules: Vec<Rule>,
    /// The words of the request's command, if any rule for a start of them covers the request.
    pub words: Vec<String>,
    /// The agent applies the rules itself, so when it asks all the same, they do not cover the request.
    pub is_applied_by_agent: bool,
}

impl Scope {
    pub fn of(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self {
            rules: rules.into_iter().collect(),
            ..Self::default()
        }
    }

    pub(super) fn is_within(&self, allowed: &[Rule]) -> bool {
        let covers = |rule: &Rule| match rule {
            Rule::SameRequest(_) => self.rules.contains(rule),
            Rule::Prefix(prefix) => shlex::split(prefix)
                .is_some_and(|prefix| !prefix.is_empty() && self.words.starts_with(&prefix)),
            _ => false,
        };
        let has_all =
            !self.rules.is_empty() && self.rules.iter().all(|rule| allowed.contains(rule));
        allowed.iter().any(covers) || (has_all && !self.is_applied_by_agent)
    }

    /// The rules for a person to read. `None` if there are none, or they are too long to show.
    pub(super) fn describe(&self) -> Option<String> {
        let rules: Vec<String> = self.rules.iter().map(Rule::to_string).collect();
        let text = visible(&rules.join(" and ")).replace('\n', "\\n");
        (1..=Rule::BYTES).contains(&text.len()).then_some(text)
    }
}

/// The rule for the requests that read exactly as `text` does.
pub fn same_request(text: &str) -> Rule {
    Rule::SameRequest(digest(&[text]))
}

/// The rule for the commands that start with `words`.
pub fn command_prefix(words: &[String]) -> Option<Rule> {
    let prefix = shlex::try_join(words.iter().map(String::as_str));
    prefix.ok().filter(|_| !words.is_empty()).map(Rule::Prefix)
}
