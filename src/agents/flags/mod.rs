//! Parses the arguments that a person gives an agent. Each argument either takes effect at every
//! start, or is refused when the card is made.

pub mod table;
pub mod resume;



use super::Session;
use table::Table;
use crate::model::agent::{AgentKind, AgentSpec, EntryKind};
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    Maybe,
    Many,
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Passed,
    /// Passed, but not to the agent's terminal UI, which would not start with it.
    Headless,
    /// Stib gives it too, with this value, and no other will do.
    Stibs(Option<&'static str>),
    /// Refused for this reason. A card that has it all the same starts without it.
    Refused(&'static str),
    /// Refused for this reason. A card that has it all the same keeps it, as it may depend on it.
    Unwanted(&'static str),
}

const STRAY: Rule = Rule::Unwanted("it is no flag, and would be ignored. Put it in the prompt");

/// A flag with its values, or a word that belongs to no flag.
struct Given<'a> {
    /// The flag's first name in the table. Empty for a flag that the table does not have.
    name: &'static str,
    words: &'a [String],
    values: Vec<&'a str>,
    rule: Rule,
}

/// An agent's arguments, each with the rule that applies to it.
pub struct CommandLine<'a> {
    kind: AgentKind,
    /// The words before the agent's own arguments, if the program is a launcher such as `npx`.
    launcher: &'a [String],
    given: Vec<Given<'a>>,
    /// Whether the agent's name marks where its own arguments begin. Otherwise the place is a
    /// guess.
    is_named: bool,
}

impl<'a> CommandLine<'a> {
    pub fn of(agent: &'a AgentSpec) -> Self {
        let (start, is_named) = own_start(agent);
        let (launcher, own) = agent.args.split_at(start);
        let unknown = match agent.kind {
            AgentKind::Pi => Takes::Maybe,
            _ => Takes::Many,
        };
        let mut given = parse(agent.kind, own, unknown);
        // The app-server would ignore it or refuse it. A launcher may have flags of its own.
        for flag in given.iter_mut().filter(|flag| flag.name.is_empty()) {
            if agent.kind == AgentKind::Codex && is_named && flag.rule == Rule::Passed {
                flag.rule = Rule::Unwanted(
                    "Stib cannot pass it to Codex's app-server. Check its spelling, or give its setting as `-c KEY=VALUE`",
                );
            }
        }
        Self {
            kind: agent.kind,
            launcher,
            given,
            is_named,
        }
    }

    /// The reason why no card can be made with these arguments, if there is one.
    pub fn refusal(&self) -> Option<String> {
        let is_read_only = self.last("--sandbox") == Some("read-only");
        self.given.iter().find_map(|given| match given.rule {
            Rule::Refused(why) | Rule::Unwanted(why) => Some(self.objection(given, why)),
            _ if given.name == "--add-dir" && is_read_only => Some(self.objection(
                given,
                "a read-only sandbox writes nowhere. Use `--sandbox workspace-write`",
            )),
            _ => None,
        })
    }

    fn objection(&self, given: &Given, why: &str) -> String {
        // Only a flag's name is quoted, since its value may be a key.
        let word = given.words[0].split('=').next().unwrap_or_default();
        let (word, agent) = (shorten(word, LABEL_CHARS), self.kind.name());
        format!("{agent} cannot be given `{word}` under Stib: {why}")
    }

    /// The arguments for a start without a terminal. Flags that are left out are noted in the
    /// transcript.
    pub fn headless(&self, session: &mut Session) -> Vec<String> {
        for given in self.given.iter().filter(|_| self.is_named) {
            if let Rule::Refused(why) = given.rule {
                let note = format!("left out a flag. {}", self.objection(given, why));
                session.transcribe(EntryKind::Note, note);
            }
        }
        self.words(|rule| !matches!(rule, Rule::Refused(_) | Rule::Stibs(_)))
    }

    /// The arguments for the agent's terminal UI.
    pub fn in_terminal(&self) -> Vec<String> {
        self.words(|rule| matches!(rule, Rule::Passed | Rule::Unwanted(_)))
    }

    fn words(&self, is_kept: fn(Rule) -> bool) -> Vec<String> {
        let kept = (self.given.iter()).filter(|given| is_kept(given.rule) || !self.is_named);
        let own = kept.flat_map(|given| given.words);
        self.launcher.iter().chain(own).cloned().collect()
    }

    /// Whether a flag is given. `name` is the flag's first name in its table.
    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.name == name)
    }

    pub fn values(&self, name: &str) -> Vec<&'a str> {
        let named = self.given.iter().filter(|given| given.name == name);
        named.flat_map(|given| given.values.clone()).collect()
    }

    pub fn last(&self, name: &str) -> Option<&'a str> {
        self.values(name).pop()
    }
}

/// Where the agent's own arguments begin, and whether the agent's name marks that place. Without
/// the name, they begin after the last word that is no flag, such as a container's image.
fn own_start(agent: &AgentSpec) -> (usize, bool) {
    let names: &[&str] = match agent.kind {
        AgentKind::Claude => &["claude", "claude-code"],
        AgentKind::Codex => &["codex"],
        AgentKind::Pi => &["pi", "pi-coding-agent"],
        AgentKind::Acp | AgentKind::Command => return (agent.args.len(), false),
    };
    let is_agent = |word: &str| {
        let file = word.rsplit('/').next().unwrap_or(word);
        names.contains(&file.split('@').next().unwrap_or(file))
    };
    if is_agent(&agent.program) {
        return (0, true);
    }
    let (mut at, mut start) = (0, (0, false));
    for given in parse(agent.kind, &agent.args, Takes::Nothing) {
        at += given.words.len();
        if given.rule == STRAY && (is_agent(&given.words[0]) || !start.1) {
            start = (at, is_agent(&given.words[0]));
        }
    }
    start
}

/// `unknown` is the number of values to assume for a flag that the table does not have.
fn parse(kind: AgentKind, mut words: &[String], unknown: Takes) -> Vec<Given<'_>> {
    let mut all = Vec::new();
    while !words.is_empty() {
        let given = first(kind, words, unknown);
        words = &words[given.words.len()..];
        all.push(given);
    }
    all
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && !["-", "--"].contains(&word)
}

fn first(kind: AgentKind, words: &[String], unknown: Takes) -> Given<'_> {
    let (word, rest) = (words[0].as_str(), &words[1..]);
    let (flag, attached) = match (word.split_once('='), word.split_at_checked(2)) {
        // Pi's short flags have several letters. The others' take their value as in `-mVALUE`.
        (_, Some((flag, value))) if kind != AgentKind::Pi && flag != "--" && !value.is_empty() => {
            (flag, Some(value.strip_prefix('=').unwrap_or(value)))
        }
        (Some((flag, value)), _) => (flag, Some(value)),
        (None, _) => (word, None),
    };
    let (name, takes, rule) = match find(kind, flag) {
        _ if !is_flag(word) => ("", Takes::Nothing, STRAY),
        Some(known) => known,
        None => ("", unknown, Rule::Passed),
    };
    let free = rest.iter().take_while(|word| !word.starts_with('-'));
    let taken = match takes {
        _ if attached.is_some() => 0,
        Takes::Nothing => 0,
        Takes::One => rest.len().min(1),
        Takes::Maybe => free.count().min(1),
        Takes::Many => free.count(),
    };
    let following = rest[..taken].iter().map(String::as_str);
    let values: Vec<&str> = attached.into_iter().chain(following).collect();
    let needs_value = !name.is_empty() && matches!(takes, Takes::One | Takes::Many);
    let rule = match rule {
        Rule::Stibs(own) if own != values.first().copied() => tables::PROTOCOL,
        Rule::Passed | Rule::Headless if needs_value && values.is_empty() => {
            Rule::Refused("it has no value. Give one")
        }
        Rule::Passed if kind == AgentKind::Pi && attached.is_some() && !name.is_empty() => {
            Rule::Refused("Pi takes no `=`. Give the value as a word of its own")
        }
        rule => rule,
    };
    Given {
        name,
        words: &words[..=taken],
        values,
        rule,
    }
}

fn find(kind: AgentKind, flag: &str) -> Option<(&'static str, Takes, Rule)> {
    let table: Table = match kind {
        AgentKind::Claude => tables::CLAUDE,
        AgentKind::Codex => tables::CODEX,
        AgentKind::Pi => tables::PI,
        AgentKind::Acp | AgentKind::Command => &[],
    };
    table.iter().find_map(|(takes, rule, flags)| {
        let mut flags = flags.split(' ');
        let names = flags.find(|names| names.split('|').any(|name| name == flag))?;
        Some((names.split('|').next()?, *takes, *rule))
    })
}
