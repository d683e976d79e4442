//! Command lines that people guess, and what each is taken for.

use std::ffi::OsString;
use std::io::IsTerminal;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory};

use super::Cli;
use super::caller::identity::can_arm;

/// Words that are no verb, each with the verb that it stands for.
const OTHER_NAMES: [(&str, [&str; 2]); 9] = [
    ("list", ["cards", "list"]),
    ("ls", ["cards", "list"]),
    ("ps", ["cards", "list"]),
    ("show", ["cards", "get"]),
    ("move", ["cards", "move"]),
    ("archive", ["cards", "archive"]),
    ("trash", ["cards", "trash"]),
    ("restore", ["cards", "restore"]),
    ("delete", ["cards", "delete"]),
];

/// Parses a command line, which starts with the program's name.
pub fn parse(mut line: Vec<OsString>) -> Result<ArgMatches, clap::Error> {
    // An agent needs the help instead, and a script gets the usage error.
    if line.len() == 1 && std::io::stdout().is_terminal() && !can_arm() {
        line.push("inbox".into());
    }
    let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    // No option before the verb takes a value.
    let verb = (1..line.len()).find(|at| !is_option(&line[*at]));
    let verb = verb.unwrap_or(line.len());
    let is_typed = |name: &str| line.get(verb).is_some_and(|word| word == name);
    if let Some((_, meant)) = OTHER_NAMES.iter().find(|(name, _)| is_typed(name)) {
        line.splice(verb..=verb, meant.map(OsString::from));
    }
    let adds_monitor = line[verb..].starts_with(&["monitor".into(), "add".into()]);
    Cli::command()
        .try_get_matches_from(&line)
        .or_else(|error| match error.kind() {
            ErrorKind::UnknownArgument if adds_monitor => (verb + 2..line.len())
                .filter(|at| !is_option(&line[*at]))
                .find_map(|at| parse_with_command_at(&line, at))
                .unwrap_or(Err(error)),
            _ => Err(error),
        })
}

/// Parses the line as if `--cmd` stood before the word `at`. `None` if that leaves a word unexplained.
fn parse_with_command_at(line: &[OsString], at: usize) -> Option<Result<ArgMatches, clap::Error>> {
    let line = [&line[..at], &["--cmd".into()], &line[at..]].concat();
    match Cli::command().try_get_matches_from(line) {
        Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => None,
        parsed => Some(parsed),
    }
}
