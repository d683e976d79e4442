//! The `stib` commands that an agent may run with no approval, and outside its sandbox.

use crate::model::card::Setup;
use crate::sources;

/// These only read, arm a wait that runs no command of the agent's, or end the agent's own waits.
/// Sources' verbs come from their registry.
const HARMLESS_VERBS: &[&str] = &[
    "--help",
    "help",
    "status",
    "why",
    "logs",
    "wait",
    "report",
    "cards get",
    "cards list",
    "cards tasks",
    "waits",
    "waits show",
    "cancel",
    "when --help",
    "job --help",
    "job start --help",
    "job logs",
    "when log --help",
    "when unit --help",
    "emit --help",
    "when time",
    "when card",
    "when event",
    "monitor --help",
    "monitor add --help",
    "monitor list",
    "monitor show",
    "monitor remove",
    "monitor watch-card",
    "monitor unwatch",
    "pr --help",
    "actions --help",
    "actions status",
    "actions stop",
];

/// The daemon gives a delegated card its lead's agent and permissions, whatever is asked for.
pub const DELEGATING_VERBS: &[&str] = &["run", "send", "stop"];

pub fn harmless_verbs() -> impl Iterator<Item = &'static str> {
    let of_sources = sources::VERBS.iter().filter(|verb| verb.needs_no_approval);
    (HARMLESS_VERBS.iter().copied()).chain(of_sources.map(|verb| verb.words))
}

pub fn is_harmless(verb: &str) -> bool {
    harmless_verbs().any(|harmless| harmless == verb)
}

/// The harmless verbs, and those that the person has granted to this card.
pub fn unprompted_verbs(setup: &Setup) -> Vec<&'static str> {
    let mut verbs = Vec::from_iter(harmless_verbs());
    if setup.can_delegate {
        verbs.extend(DELEGATING_VERBS);
    }
    if setup.allow_monitors {
        verbs.extend(["monitor add", "emit"]);
        let of_sources = sources::VERBS.iter().filter(|verb| !verb.needs_no_approval);
        verbs.extend(of_sources.map(|verb| verb.words));
    }
    verbs
}

/// Whether a shell would run `script` as one of `verbs` and do nothing else.
pub fn is_one_of(script: &str, verbs: &[&str]) -> bool {
    let words = literal_words(script).unwrap_or_default();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    verbs.iter().any(|verb| {
        let start: Vec<&str> = ["stib"].into_iter().chain(verb.split(' ')).collect();
        words.starts_with(&start)
    })
}

/// The words of `script`, unless it has an operator, an expansion, a pattern or a comment.
pub fn literal_words(script: &str) -> Option<Vec<String>> {
    let (mut quote, mut characters) = (None, script.chars());
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('"'), '$' | '`' | '\\' | '!') => return None,
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(character),
            (None, '\\') if characters.next() == Some('\'') => {}
            (None, _) if character.is_ascii_alphanumeric() || " -_./:=,@%+".contains(character) => {
            }
            (None, _) => return None,
        }
    }
    shlex::split(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_harmless_command_is_known() {
        for script in [
            "stib monitor list",
            "stib when file out/report.pdf --gone",
            "stib when time --cron '0 9 * * *'",
            " stib  cards get '#905' --json",
            "stib monitor watch-card STIB-12 --until=done --description \"a; b\"",
            r"stib why 'it'\''s $HOME'",
        ] {
            assert!(
                is_one_of(script, &Vec::from_iter(harmless_verbs())),
                "{script}"
            );
        }
    }

    #[test]
    fn anything_more_is_not() {
        for script in [
            "stib",
            "stib monitor add --cmd true",
            "stib monitor add --cmd true --description --help",
            "stib monitor listing",
            "stib when log app.log --match x",
            "stib when unit nginx",
            "stib job start --allow-unsandboxed -- make",
            "stib emit deployed",
            "stib 'monitor list'",
            "stib run hello",
            "stib answer 1 allow",
            "./stib status",
            "PATH=. stib status",
            "stib status; id",
            "stib status && id",
            "stib status | sh",
            "stib status\nid",
            "stib status >file",
            "stib why $(id)",
            "stib why \"`id`\"",
            "stib why \"\\\"'\"; id #'",
            "stib why #'\nid\n'",
            "stib why \\\\'; id; \\\\'",
            "stib why *",
            "stib why 'open",
        ] {
            assert!(
                !is_one_of(script, &Vec::from_iter(harmless_verbs())),
                "{script}"
            );
        }
    }
}
