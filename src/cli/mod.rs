//! The `stib` program: parses the command line, and dispatches to a verb in `commands`, `setup` or
//! `top`. A verb calls the daemon and returns an [`Outcome`], which is printed here.

mod arguments;
mod caller;
mod commands;
mod folders;
mod grammar;
pub mod guesses;
mod likely_cards;
mod outcome;
mod render;
mod review;
mod setup;
mod tips;
mod top;
mod worktrees;

use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::agents;
use crate::cli::commands::waits::{any_kind, emit, jobs, pull_requests, when};
use crate::client::failure;
use crate::client::failure::Failure;
use crate::client::settings::Settings;
use crate::model::agent::AgentKind;
use arguments::SetupTarget;
use caller::environment;
use caller::identity;
use caller::reexec;
use commands::waits::{actions, monitors, why};
use commands::{
    accounts, backup, cards, clean, columns, completions, conversation, daemon, demo, diff, doctor,
    env, guessed, inbox, logs, mcp, merge, open, projects, run, status,
};
pub use grammar::Cli;
use grammar::Verb;
use outcome::Outcome;
use render::output::{Output, note};
use setup::{hook, install, phone, service};

pub fn main() -> ExitCode {
    if let Some(agent) = hook_agent() {
        configure_client(false);
        return Output { json: false }.finish(hook::hook(agent));
    }
    let parsed = guesses::parse(std::env::args_os().collect()).and_then(|mut matches| {
        let name = verb_name(&matches);
        Ok((Cli::from_arg_matches_mut(&mut matches)?, name))
    });
    match parsed {
        Ok((cli, name)) => Output { json: cli.json }.finish(prepare_and_perform(cli, &name)),
        Err(error) => report_parse_error(error),
    }
}

/// The agent of `stib hook AGENT`, if that is the command line. Hooks are not in the grammar, which
/// takes longer to build than a hook takes to run.
fn hook_agent() -> Option<AgentKind> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|verb| verb == "hook")?;
    let name = arguments.next()?;
    AgentKind::ALL
        .into_iter()
        .find(|agent| name == agent.name() && agents::has_hooks(*agent))
}

fn configure_client(use_bus: bool) {
    let settings = Settings {
        claim: identity::claim,
        note,
        use_bus,
    };
    settings.install();
}

/// The verb's name without its arguments, such as `monitor add`.
fn verb_name(matches: &ArgMatches) -> String {
    let levels = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    levels.map(|(word, _)| word).collect::<Vec<_>>().join(" ")
}

fn prepare_and_perform(cli: Cli, name: &str) -> Outcome {
    if cli.bus {
        cli.verb.check_bus_support()?;
    }
    configure_client(cli.bus);
    reexec::use_card_environment(name)?;
    if !["demo", "completions", "mcp"].contains(&name) {
        environment::record_login();
    }
    let outcome = perform(cli.verb, Output { json: cli.json });
    outcome.map_err(|failure| likely_cards::add_to(failure, name))
}

fn perform(verb: Verb, output: Output) -> Outcome {
    match verb {
        Verb::Run(arguments) => run::run(arguments, output),
        Verb::Inbox(arguments) => inbox::inbox(arguments, output),
        Verb::Diff(arguments) => diff::diff(arguments, output),
        Verb::Merge(arguments) => merge::merge(arguments, output),
        Verb::Clean(arguments) => clean::clean(arguments, output),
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
        Verb::Stop { cards, tree } => conversation::stop(cards.required()?, tree),
        Verb::Logs { card, follow, tail } => logs::logs(card.or_own()?, follow, tail, output),
        Verb::Wait {
            card,
            until,
            timeout,
        } => conversation::wait(card.required()?, until, timeout),
        Verb::Why { card } => why::why(card.or_own()?),
        Verb::Job(verb) => jobs::perform(verb, output),
        Verb::Emit(arguments) => emit::emit(arguments),
        Verb::When(arguments) => when::arm(arguments),
        Verb::Waits(arguments) => any_kind::waits(arguments),
        Verb::Cancel(arguments) => any_kind::cancel(arguments),
        Verb::Monitor(verb) => monitors::perform(verb),
        Verb::Actions(verb) => actions::perform(verb, output),
        Verb::Pr(verb) => pull_requests::perform(verb, output),
        Verb::Cards(verb) => cards::perform(verb),
        Verb::Projects(verb) => projects::perform(verb),
        Verb::Columns(verb) => columns::perform(verb),
        Verb::Report => conversation::report(),
        Verb::Env { verb } => env::perform(verb),
        Verb::Setup {
            target,
            server,
            undo,
        } => match (target, server) {
            (SetupTarget::Phone, server) => phone::perform(server, undo),
            (SetupTarget::Agent(agent), None) => install::perform(agent, undo),
            (SetupTarget::Service, None) => service::perform(undo),
            (SetupTarget::Agent(_) | SetupTarget::Service, Some(_)) => Err(Failure::usage(
                "--server is for `stib setup phone`. Leave it out",
            )),
        },
        Verb::Open { card } => open::open(card.required()?),
        Verb::Mcp => mcp::serve(Cli::command()),
        Verb::Top { project } => top::top(project, output),
        Verb::Doctor => doctor::doctor(),
        Verb::Accounts { verb } => accounts::perform(verb.unwrap_or_default()),
        Verb::Completions { shell } => completions::completions(shell, Cli::command()),
        Verb::Status => status::status(),
        Verb::Backup(arguments) => backup::backup(arguments),
        Verb::Daemon(verb) => daemon::perform(verb),
        Verb::Guessed(verb) => guessed::perform(verb, output),
        Verb::Demo => demo::demo(output),
    }
}

/// Prints help or a usage error. With `--json`, a usage error is printed as JSON like any other
/// error.
fn report_parse_error(mut error: clap::Error) -> ExitCode {
    let arguments = std::env::args_os().take_while(|argument| argument != "--");
    let arguments: Vec<String> = arguments
        .map(|word| word.to_string_lossy().into())
        .collect();
    let json = arguments.iter().any(|argument| argument == "--json");
    if error.kind() == ErrorKind::UnknownArgument
        && arguments.iter().any(|word| is_text_like_an_option(word))
    {
        return Output { json }.finish(Err(Failure::usage(
            "text that starts with - is taken for an option. Give - in its place and pipe it in, \
             or join it to its option, as in --title='- a title'",
        )));
    }
    if let Some(tip) = tips::tip(arguments.get(1..).unwrap_or_default(), error.kind()) {
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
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
    // A closed pipe is not worth reporting.
    let _ = error.print();
    ExitCode::from(if error.use_stderr() {
        failure::USAGE
    } else {
        0
    })
}

/// Whether an argument such as `- a title` is text. clap would advise putting `--` before it, which
/// would pass the text to the agent as an argument.
fn is_text_like_an_option(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    name.starts_with('-') && name.contains(char::is_whitespace)
}
