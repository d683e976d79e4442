//! `stib actions`: its verbs, and the choice between a watch on a card and a blocking watch.

mod background;
mod blocking;
mod feed;
mod in_process;
mod keyboard;
mod screen;

use clap::{Args, Subcommand};

use super::arming::{note_why_watch_blocks, refuse_expiry_without_card};
use crate::cli::arguments::{OnCard, WaitFlags};
use crate::cli::caller::identity::can_arm;
use crate::cli::outcome::Outcome;
use crate::cli::render::output::Output;
use crate::sources::github::actions::source::Actions;
use crate::sources::github::actions::target::Input;
use crate::sources::source::Source;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum ActionsVerb {
    #[command(about = Actions::VERB.about)]
    Watch(WatchArguments),
    /// Show a card's active watches, and those that have lately settled
    Status {
        /// One watch alone, as in actions-7
        id: Option<String>,
        #[command(flatten)]
        on: OnCard,
    },
    /// End a watch; this wakes nobody, and the runs on GitHub go on
    Stop {
        /// As in actions-7
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// End all of the card's Actions watches
        #[arg(long, conflicts_with = "id")]
        all: bool,
        #[command(flatten)]
        on: OnCard,
    },
    /// Watch for the Pi package: one JSON object a line, until stdin ends
    #[command(hide = true)]
    Feed(Input),
}

#[derive(Debug, Args)]
#[command(after_help = "\
On a card, end your turn once the watch is armed. Do not wait or poll: Stib resumes you once, with
the verdict and the lines that explain a failure. With --wait, or with no card, it blocks, and exits
5 unless the outcome is success. It uses your gh and its login.

Examples:
  git push && stib actions watch
  stib actions watch --workflow ci.yml --event pull_request --tail 40
  stib actions watch --repo acme/app --branch main --wait
  stib actions watch --run https://github.com/acme/app/actions/runs/123456789")]
pub struct WatchArguments {
    #[command(flatten)]
    input: Input,
    /// Block until the verdict, even on a card; this needs no daemon
    #[arg(long, conflicts_with_all = ["card", "description", "expires"])]
    wait: bool,
    #[command(flatten)]
    flags: WaitFlags,
}

pub fn perform(verb: ActionsVerb, output: Output) -> Outcome {
    match verb {
        ActionsVerb::Watch(arguments) => watch(arguments, output),
        ActionsVerb::Status { id, on } => background::status(on.card, id),
        ActionsVerb::Stop { id, all, on } => background::stop(on.card, id, all),
        ActionsVerb::Feed(input) => feed::feed(input),
    }
}

fn watch(WatchArguments { input, wait, flags }: WatchArguments, output: Output) -> Outcome {
    if !wait {
        if flags.on.card.is_some() || can_arm() {
            return background::arm(flags, input);
        }
        refuse_expiry_without_card(&flags)?;
        note_why_watch_blocks();
    }
    blocking::watch(input, output)
}
