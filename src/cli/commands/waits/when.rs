//! `stib when`. Its verbs are those that the daemon serves by itself, and those of the sources'
//! registry that start with `when`.

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde_json::{Value, json};

use super::arming::ArmingClient;
use crate::api::waits::WaitSpec;
use crate::cli::arguments::{WaitFlags, until};
use crate::cli::caller::environment;
use crate::cli::folders;
use crate::cli::outcome::Outcome;
use crate::model::card::Until;
use crate::model::environment::Environment;
use crate::model::wait::card_group::CardGroupOptions;
use crate::model::wait::event::EventWait;
use crate::model::wait::timer::TimerOptions;
use crate::model::wait::{CARD_KIND, EVENT_KIND, TIME_KIND};
use crate::sources;

#[derive(Debug, Args)]
#[command(after_help = "\
A time of day and a cron line are in the card's time zone. Times that pass while the machine is off,
or before the last event has been sent, make one event.

Examples:
  stib when time 2h --description 'look at the canary'
  stib when time 18:30
  stib when time tomorrow 9:00
  stib when time mon 9am
  stib when time 2027-01-15 09:00
  stib when time --cron '0 9 * * mon-fri'")]
struct TimeArguments {
    /// A span, a time of day, or a day and a time: 2h, 18:30, tomorrow 9:00, mon 9am
    #[arg(required_unless_present = "cron")]
    time: Vec<String>,
    /// At each such time: minute, hour, day, month and weekday
    #[arg(long, value_name = "LINE", conflicts_with = "time")]
    cron: Option<String>,
}

#[derive(Debug, Args)]
#[command(after_help = "\
It fires once: when all of the cards have come that far, or as soon as one needs a person, is parked
or is gone. The event has each card's state, its branch and the start of its reply. If it fires
early, arm it again for the rest.

Examples:
  stib when card
  stib when card 905 APP-12 --until stopped")]
struct CardArguments {
    /// The cards, with spaces or commas between them [default: those that this card has started]
    #[arg(value_name = "REF")]
    cards: Vec<String>,
    /// stopped: its turn is over; settled: its background work too; done: and nothing is armed or queued
    #[arg(long, default_value = "done", ignore_case = true, value_parser = until())]
    until: Until,
}

#[derive(Debug, Args)]
#[command(after_help = "\
It hears the card's owner and those with whom the card is shared, with their cards and jobs, and
never the card's own agent. Arming tells of the last such emit in the past day.

Example:
  stib when event deployed --once      and in the deploy script:  stib emit deployed 'v1.4 is live'")]
struct EventArguments {
    /// The event's name; letter case does not matter
    name: String,
    /// End the wait with the first such event
    #[arg(long)]
    once: bool,
}

/// One `stib when` command. Its parser is not derived, since its verbs are not an enum's variants.
#[derive(Debug)]
pub struct When {
    kind: &'static str,
    options: Value,
    needs_no_approval: bool,
    flags: WaitFlags,
}

/// The sources' verbs, each with the word that follows `when`.
fn source_verbs() -> impl Iterator<Item = (&'static str, &'static sources::source::Verb)> {
    (sources::VERBS.iter()).filter_map(|verb| Some((verb.words.strip_prefix("when ")?, verb)))
}

fn source_verb(name: &str) -> Option<&'static sources::source::Verb> {
    source_verbs().find_map(|(word, verb)| (word == name).then_some(verb))
}

fn add_arguments(verb: Command) -> Command {
    WaitFlags::augment_args(match verb.get_name() {
        TIME_KIND => TimeArguments::augment_args(verb),
        CARD_KIND => CardArguments::augment_args(verb),
        EVENT_KIND => EventArguments::augment_args(verb),
        name => match source_verb(name) {
            Some(source) => sources::add_arguments(source.kind, verb),
            None => verb,
        },
    })
}

impl Subcommand for When {
    fn augment_subcommands(when: Command) -> Command {
        let own = [
            (
                TIME_KIND,
                "Be woken at a time, or at each time of a cron line",
            ),
            (CARD_KIND, "Be woken once, when other cards are all done"),
            (
                EVENT_KIND,
                "Be woken by each `stib emit` of a name in the card's project",
            ),
        ];
        let others = source_verbs().map(|(word, verb)| (word, verb.about));
        // Every run of `stib` comes through here, so only the chosen verb gets its arguments.
        let verb = |(word, about)| Command::new(word).about(about).defer(add_arguments);
        when.subcommands(own.into_iter().chain(others).map(verb))
    }

    fn augment_subcommands_for_update(when: Command) -> Command {
        Self::augment_subcommands(when)
    }

    fn has_subcommand(name: &str) -> bool {
        [TIME_KIND, CARD_KIND, EVENT_KIND].contains(&name) || source_verb(name).is_some()
    }
}

impl FromArgMatches for When {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(clap::error::ErrorKind::MissingSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(missing)?;
        let source = source_verb(name);
        let (kind, options) = match name {
            TIME_KIND => {
                let TimeArguments { time, cron } = TimeArguments::from_arg_matches(matches)?;
                let time = cron.is_none().then(|| time.join(" "));
                (TIME_KIND, json!(TimerOptions { time, cron }))
            }
            CARD_KIND => {
                let CardArguments { cards, until } = CardArguments::from_arg_matches(matches)?;
                let cards = cards.join(" ").replace(',', " ");
                let targets = cards.split_whitespace().map(String::from).collect();
                (CARD_KIND, json!(CardGroupOptions { targets, until }))
            }
            EVENT_KIND => {
                let EventArguments { name, once } = EventArguments::from_arg_matches(matches)?;
                (EVENT_KIND, json!(EventWait { name, once }))
            }
            _ => {
                let kind = source.ok_or_else(missing)?.kind;
                (kind, sources::options(kind, matches)?)
            }
        };
        Ok(Self {
            kind,
            options,
            needs_no_approval: source.is_none_or(|verb| verb.needs_no_approval),
            flags: WaitFlags::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|when| *self = when)
    }
}

pub fn arm(when: When) -> Outcome {
    let wait = WaitSpec {
        kind: when.kind.into(),
        options: when.options,
        description: when.flags.description,
        expires_ms: when.flags.expires_ms,
        directory: Some(folders::current()?),
        environment: match when.needs_no_approval {
            true => Environment::new(),
            false => environment::for_storing(),
        },
        ..WaitSpec::default()
    };
    ArmingClient::arm(when.flags.on.card, wait)
}
