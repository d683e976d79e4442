//! `stib`: a file for each group of verbs. A verb makes its calls and hands back what to print.

mod agent_choice;
mod care;
pub mod commands;
mod environment;
pub mod grammar;
mod place;
pub mod render;
pub mod sessions;
mod start_time;
pub mod top;
mod unasked;
mod worktrees;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::client::failure::Failure;
use crate::client::{bus, failure};
use commands::waits::{actions, monitors, why};
use commands::{backup, cards, columns, conversation, demo, env, projects, run, status};
pub use grammar::Cli;
use grammar::Verb;
use render::output::{Output, Printed};

type Outcome = Result<Printed, Failure>;

pub fn main() -> ExitCode {
    if let Some(outcome) = sessions::as_hook() {
        return Output { json: false }.finish(outcome);
    }
    let parsed = Cli::command().try_get_matches().and_then(|mut matches| {
        let words = verb_words(&matches);
        Ok((Cli::from_arg_matches_mut(&mut matches)?, words))
    });
    match parsed {
        Ok((cli, words)) => Output { json: cli.json }.finish(prepare_and_perform(cli, &words)),
        Err(error) => misused(&error),
    }
}

/// The verb without its arguments, as in `monitor add`.
fn verb_words(matches: &ArgMatches) -> String {
    let levels = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    levels.map(|(word, _)| word).collect::<Vec<_>>().join(" ")
}

fn prepare_and_perform(cli: Cli, words: &str) -> Outcome {
    if cli.bus {
        bus::want_for(&cli.verb)?;
    }
    unasked::use_cards_environment(words)?;
    if !["demo", "completions", "mcp"].contains(&words) {
        environment::record_login();
    }
    let printed = perform(cli.verb, Output { json: cli.json })?;
    if words == "monitor add" {
        environment::name_secrets_left_behind();
    }
    Ok(printed)
}

fn perform(verb: Verb, output: Output) -> Outcome {
    match verb {
        Verb::Run(arguments) => run::run(arguments, output),
        Verb::Send {
            card,
            text,
            automation,
        } => conversation::send(card.required()?, text, automation),
        Verb::Answer {
            card,
            words,
            request,
        } => conversation::answer(card.required()?, words, request),
        Verb::Stop { card } => conversation::stop(card.required()?),
        Verb::Logs { card, follow } => conversation::logs(card.or_own()?, follow, output),
        Verb::Wait {
            card,
            until,
            timeout,
        } => conversation::wait(card.required()?, until, timeout),
        Verb::Why { card } => why::why(card.or_own()?),
        Verb::Monitor(verb) => monitors::perform(verb),
        Verb::Actions(verb) => actions::perform(verb, output),
        Verb::Cards(verb) => cards::perform(verb),
        Verb::Projects(verb) => projects::perform(verb),
        Verb::Columns(verb) => columns::perform(verb),
        Verb::Report => conversation::report(),
        Verb::Env { verb } => env::perform(verb),
        Verb::Session(verb) => sessions::perform(verb),
        Verb::Care(verb) => care::perform(verb, output),
        Verb::Status => status::status(),
        Verb::Backup(arguments) => backup::backup(arguments),
        Verb::Demo => demo::demo(output),
    }
}

/// Help and usage errors. A program that asked for JSON gets its errors as JSON, these too.
fn misused(error: &clap::Error) -> ExitCode {
    let own = std::env::args_os().take_while(|argument| argument != "--");
    let own: Vec<String> = own.map(|word| word.to_string_lossy().into()).collect();
    let json = own.iter().any(|argument| argument == "--json");
    if error.kind() == ErrorKind::UnknownArgument
        && own.iter().any(|word| is_text_like_an_option(word))
    {
        return Output { json }.finish(Err(Failure::usage(
            "text that starts with - is taken for an option. Give - in its place and pipe it in, \
             or join it to its option, as in --title='- a title'",
        )));
    }
    if json
        && !matches!(
            error.kind(),
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion
        )
    {
        let message = error.render().to_string();
        return Output { json }.finish(Err(Failure::usage(
            message.trim().trim_start_matches("error: "),
        )));
    }
    // A closed pipe is no error worth reporting.
    let _ = error.print();
    ExitCode::from(if error.use_stderr() {
        failure::USAGE
    } else {
        0
    })
}

/// The parser's own advice, to put `--` before it, would make it the agent's argument.
fn is_text_like_an_option(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    name.starts_with('-') && name.contains(char::is_whitespace)
}
