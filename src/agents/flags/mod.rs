//! Parses the arguments that a person gives an agent. Each argument either takes effect at every
//! start, or is refused when the card is made.

pub mod change;
pub mod resume;
pub mod table;

use crate::agents::protocol::session::Session;
use crate::model::agent::{AgentKind, AgentSpec, EntryKind};
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use table::{FlagTable, PROTOCOL, Rule, Takes};

const STRAY: Rule = Rule::RefusedIfNew("it is no flag, and would be ignored. Put it in the prompt");

/// A flag with its values, or a word that belongs to no flag.
struct Argument<'a> {
    /// The flag's first name in the table. Empty for a flag that the table does not have.
    name: &'static str,
    words: &'a [String],
    values: Vec<&'a str>,
    rule: Rule,
}

/// An agent's arguments, each with the rule that applies to it.
pub struct CommandLine<'a> {
    kind: AgentKind,
    table: &'static FlagTable,
    /// The words before the agent's own arguments, if the program is a launcher such as `npx`.
    launcher: &'a [String],
    arguments: Vec<Argument<'a>>,
    /// Whether the agent's name marks where its own arguments begin. Otherwise the place is a
    /// guess.
    is_named: bool,
}

impl<'a> CommandLine<'a> {
    pub fn new(agent: &'a AgentSpec, table: &'static FlagTable) -> Self {
        let (start, is_named) = own_start(agent, table);
        let (launcher, own) = agent.args.split_at(start);
        let mut arguments = parse(table, own, table.unknown_takes);
        // Unless the agent is named, an unknown flag may be the launcher's.
        for flag in arguments.iter_mut().filter(|flag| flag.name.is_empty()) {
            if is_named && flag.rule == Rule::Passed {
                flag.rule = table.unknown_rule;
            }
        }
        Self {
            kind: agent.kind,
            table,
            launcher,
            arguments,
            is_named,
        }
    }

    /// The reason why no card can be made with these arguments, if there is one.
    pub fn refusal(&self) -> Option<String> {
        self.arguments
            .iter()
            .find_map(|argument| match argument.rule {
                Rule::Refused(why) | Rule::RefusedIfNew(why) => {
                    Some(self.refusal_text(argument, why))
                }
                _ => (self.table.conflicts.iter())
                    .filter(|conflict| conflict.flag == argument.name)
                    .find(|conflict| self.last(conflict.other_flag) == Some(conflict.other_value))
                    .map(|conflict| self.refusal_text(argument, conflict.reason)),
            })
    }

    fn refusal_text(&self, argument: &Argument, why: &str) -> String {
        // Only a flag's name is quoted, since its value may be a key.
        let word = argument.words[0].split('=').next().unwrap_or_default();
        let (word, agent) = (shorten(word, LABEL_CHARS), self.kind.name());
        format!("{agent} cannot be given `{word}` under Stib: {why}")
    }

    /// The arguments for a start without a terminal. Flags that are left out are noted in the
    /// transcript.
    pub fn headless(&self, session: &mut Session) -> Vec<String> {
        for argument in self.arguments.iter().filter(|_| self.is_named) {
            if let Rule::Refused(why) = argument.rule {
                let note = format!("left out a flag. {}", self.refusal_text(argument, why));
                session.transcribe(EntryKind::Note, note);
            }
        }
        self.words(|rule| !matches!(rule, Rule::Refused(_) | Rule::SetByStib(_)))
    }

    /// The arguments for the agent's terminal UI.
    pub fn in_terminal(&self) -> Vec<String> {
        self.words(|rule| matches!(rule, Rule::Passed | Rule::RefusedIfNew(_)))
    }

    fn words(&self, is_kept: fn(Rule) -> bool) -> Vec<String> {
        let kept =
            (self.arguments.iter()).filter(|argument| is_kept(argument.rule) || !self.is_named);
        let own = kept.flat_map(|argument| argument.words);
        self.launcher.iter().chain(own).cloned().collect()
    }

    /// Whether a flag is given. `name` is the flag's first name in its table.
    pub fn has(&self, name: &str) -> bool {
        self.arguments.iter().any(|argument| argument.name == name)
    }

    pub fn values(&self, name: &str) -> Vec<&'a str> {
        let named = self
            .arguments
            .iter()
            .filter(|argument| argument.name == name);
        named.flat_map(|argument| argument.values.clone()).collect()
    }

    pub fn last(&self, name: &str) -> Option<&'a str> {
        self.values(name).pop()
    }
}

/// Where the agent's own arguments begin, and whether the agent's name marks that place. Without
/// the name, they begin after the last word that is no flag, such as a container's image.
fn own_start(agent: &AgentSpec, table: &FlagTable) -> (usize, bool) {
    let names = table.program_names;
    if names.is_empty() {
        return (agent.args.len(), false);
    }
    let is_agent = |word: &str| {
        let file = word.rsplit('/').next().unwrap_or(word);
        names.contains(&file.split('@').next().unwrap_or(file))
    };
    if is_agent(&agent.program) {
        return (0, true);
    }
    let (mut at, mut start) = (0, (0, false));
    for argument in parse(table, &agent.args, Takes::Nothing) {
        at += argument.words.len();
        if argument.rule == STRAY && (is_agent(&argument.words[0]) || !start.1) {
            start = (at, is_agent(&argument.words[0]));
        }
    }
    start
}

/// `unknown` is the number of values to assume for a flag that the table does not have.
fn parse<'a>(table: &FlagTable, mut words: &'a [String], unknown: Takes) -> Vec<Argument<'a>> {
    let mut all = Vec::new();
    while !words.is_empty() {
        let argument = parse_first(table, words, unknown);
        words = &words[argument.words.len()..];
        all.push(argument);
    }
    all
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && !["-", "--"].contains(&word)
}

fn parse_first<'a>(table: &FlagTable, words: &'a [String], unknown: Takes) -> Argument<'a> {
    let attaches = table.attached_value_refusal.is_none();
    let (word, rest) = (words[0].as_str(), &words[1..]);
    let (flag, attached) = match (word.split_once('='), word.split_at_checked(2)) {
        // As in `-mVALUE`. An agent without attached values may have short flags of several letters.
        (_, Some((flag, value))) if attaches && flag != "--" && !value.is_empty() => {
            (flag, Some(value.strip_prefix('=').unwrap_or(value)))
        }
        (Some((flag, value)), _) => (flag, Some(value)),
        (None, _) => (word, None),
    };
    let (name, takes, rule) = match table.find(flag) {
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
        Rule::SetByStib(own) if own != values.first().copied() => PROTOCOL,
        Rule::Passed | Rule::Headless if needs_value && values.is_empty() => {
            Rule::Refused("it has no value. Give one")
        }
        Rule::Passed if attached.is_some() && !name.is_empty() => {
            (table.attached_value_refusal).map_or(Rule::Passed, Rule::Refused)
        }
        rule => rule,
    };
    Argument {
        name,
        words: &words[..=taken],
        values,
        rule,
    }
}
