//! `stib when`. Its verbs are `time`, and those of the sources' registry that start with `when`.

use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};
use serde_json::{Value, json};

use super::arming::ArmingClient;
use crate::api::calls::Call;
use crate::api::waits::{Armed, WaitSpec};
use crate::cli::arguments::WaitFlags;
use crate::cli::caller::environment;
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::{BOLD, paint};
use crate::model::environment::Environment;
use crate::model::wait::TIME_KIND;
use crate::model::wait::timer::TimerOptions;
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

impl Subcommand for When {
    fn augment_subcommands(when: Command) -> Command {
        let time = TimeArguments::augment_args(Command::new(TIME_KIND));
        let time = time.about("Be woken at a time, or at each time of a cron line");
        let others = source_verbs().map(|(word, verb)| {
            sources::add_arguments(verb.kind, Command::new(word)).about(verb.about)
        });
        when.subcommands(
            [time]
                .into_iter()
                .chain(others)
                .map(WaitFlags::augment_args),
        )
    }

    fn augment_subcommands_for_update(when: Command) -> Command {
        Self::augment_subcommands(when)
    }

    fn has_subcommand(name: &str) -> bool {
        name == TIME_KIND || source_verbs().any(|(word, _)| word == name)
    }
}

impl FromArgMatches for When {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let missing = || clap::Error::new(clap::error::ErrorKind::MissingSubcommand);
        let (name, matches) = matches.subcommand().ok_or_else(missing)?;
        let (kind, options, needs_no_approval) =
            match source_verbs().find(|(word, _)| *word == name) {
                Some((_, verb)) => (
                    verb.kind,
                    sources::options(verb.kind, matches)?,
                    verb.needs_no_approval,
                ),
                None => {
                    let TimeArguments { time, cron } = TimeArguments::from_arg_matches(matches)?;
                    let time = cron.is_none().then(|| time.join(" "));
                    (TIME_KIND, json!(TimerOptions { time, cron }), true)
                }
            };
        Ok(Self {
            kind,
            options,
            needs_no_approval,
            flags: WaitFlags::from_arg_matches(matches)?,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|when| *self = when)
    }
}

pub fn arm(when: When) -> Outcome {
    let wait = Box::new(WaitSpec {
        kind: when.kind.into(),
        options: when.options,
        description: when.flags.description,
        expires_ms: when.flags.expires_ms,
        directory: Some(folders::current()?),
        environment: match when.needs_no_approval {
            true => Environment::new(),
            false => environment::for_storing(),
        },
    });
    let mut arming = ArmingClient::begin()?;
    let card = when.flags.on.card;
    let armed: Armed = arming.daemon.call(&Call::ArmWait { card, wait })?;
    if armed.armed {
        arming.warn_if_wait_may_pause();
    }
    let text = describe(&armed, arming.status.card.is_some());
    let printed = Printed::new(&armed.wait, text).with("armed", armed.armed);
    Ok(printed
        .with("existing", armed.existing)
        .with("holds", armed.holds))
}

fn describe(
    Armed {
        wait,
        armed,
        existing,
        holds,
    }: &Armed,
    is_agent: bool,
) -> String {
    if !armed {
        return format!(
            "Not armed: {}",
            holds.as_deref().unwrap_or("it has ended already")
        );
    }
    let name = paint(BOLD, format!("wait {}", wait.id));
    let standing = if *existing {
        "Already armed as"
    } else {
        "Armed"
    };
    let whom = if is_agent {
        "you".into()
    } else {
        format!("card {}", wait.card)
    };
    let mut text = format!("{standing} {name}: Stib wakes {whom} {}.", wait.condition);
    if let Some(failing) = &wait.failing {
        text += &format!(" It is failing, and {}.", failing.trouble);
    }
    text + if is_agent { " End your turn now." } else { "" }
}
