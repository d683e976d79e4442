//! Tips for the command lines that agents guess wrongly, where the parser's own error leads nowhere.

use clap::error::ErrorKind::{self, InvalidSubcommand, MissingRequiredArgument, UnknownArgument};

const TIPS: [(&str, ErrorKind, &str); 7] = [
    (
        "job",
        InvalidSubcommand,
        "`stib waits` lists jobs, `stib cancel ID` ends one, and `stib job start` with --restart replaces one",
    ),
    (
        "job start",
        UnknownArgument,
        "give the command as --cmd 'COMMAND'. It runs in the current directory, and may start with `cd DIR &&`",
    ),
    (
        "job logs",
        UnknownArgument,
        "it takes --tail N and -f. To search the log, grep the file that the job's event names",
    ),
    (
        "pr",
        InvalidSubcommand,
        "`stib pr watch [NUMBER]` arms a watch or shows where it stands, and `stib cancel ID` ends it. Stib never merges",
    ),
    (
        "when",
        InvalidSubcommand,
        "the kinds are time, file, log, exit, port, unit, event and card. A job wakes you by itself",
    ),
    (
        "when port",
        UnknownArgument,
        "to wait until the port is free, add --gone",
    ),
    (
        "monitor add",
        MissingRequiredArgument,
        "to wait until a check succeeds, give --until-success in place of --interval",
    ),
];

/// The tip for an error of this `kind`. `arguments` come after the program's name.
pub fn tip(arguments: &[String], kind: ErrorKind) -> Option<&'static str> {
    let starts_with = |verb: &str| {
        let mut words = arguments.iter().filter(|word| !word.starts_with('-'));
        verb.split(' ')
            .all(|wanted| words.next().is_some_and(|word| word == wanted))
    };
    let found = TIPS
        .iter()
        .find(|(verb, wanted, _)| *wanted == kind && starts_with(verb));
    found.map(|(.., tip)| *tip)
}
