//! `stib inbox`: the caller's cards in all projects, by what each needs of them.

mod groups;
#[cfg(test)]
mod tests;
mod text;

use std::path::Path;
use std::time::Duration;

use clap::Args;

use crate::api::SOCKET_VARIABLE;
use crate::cli::caller::place;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{PRINTED_WIDTH, terminal_size};
use crate::cli::render::output::Output;
use crate::client::daemon::Daemon;
use crate::client::standalone;
use crate::model::time::{DAY, parse_duration};
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys::clock::wall_time;
use crate::sys::{self, paths};
use groups::Inbox;
use text::Page;

#[derive(Debug, Default, Args)]
pub struct InboxArguments {
    /// Show the cards that finished within this time [default: 1d]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    since: Option<Duration>,
    /// Show every finished card, and leave out none to fit the screen
    #[arg(long, conflicts_with = "since")]
    all: bool,
}

pub fn inbox(arguments: InboxArguments, _output: Output) -> Outcome {
    let (cards, projects) = match Daemon::find() {
        Ok(mut daemon) => {
            let user = daemon.status()?.user;
            let mut cards = daemon.cards(None, false)?;
            cards.retain(|card| card.owner == user);
            (cards, daemon.projects()?)
        }
        Err(_) if has_never_had_a_daemon() => Default::default(),
        Err(failure) => return Err(failure),
    };
    let now = wall_time();
    let since = now.checked_sub(arguments.since.unwrap_or(DAY)).ok();
    let repository = place::repository_to_merge_into();
    let since = since.filter(|_| !arguments.all);
    let inbox = Inbox::new(&cards, since, &projects, repository.as_deref());
    let size = terminal_size();
    let page = Page {
        columns: size.map_or(PRINTED_WIDTH, |(columns, _)| columns),
        rows: size.map(|(_, rows)| rows).filter(|_| !arguments.all),
        symbols: Symbols::for_terminal(&sys::variable),
        now,
    };
    Ok(Printed::new(inbox.data(), page.text(&inbox)))
}

/// Whether the caller can have no cards, as against cards in a daemon that does not answer.
fn has_never_had_a_daemon() -> bool {
    let of_service = [paths::SYSTEM_SOCKET, paths::SYSTEM_WORKERS];
    sys::variable(SOCKET_VARIABLE).is_none()
        && !of_service.iter().any(|file| Path::new(file).exists())
        && !standalone::has_been_used(&paths::state_folder())
}
