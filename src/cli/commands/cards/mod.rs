//! `stib cards`: showing, creating, moving and changing cards.

pub mod deletion;
pub mod limits;

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::run::{self, NewCard};
use crate::api::calls::{Call, CardSettings};
use crate::api::replies::{CardView, OneCard, Tasks};
use crate::cli::arguments::{Reference, parse_start};
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::card;
use crate::cli::render::layout::{path, table};
use crate::client::daemon::Daemon;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum CardsVerb {
    /// Show one card: its state, what it asks, and its last reply
    #[command(after_help = "Example:\n  stib cards get 905 --json")]
    Get {
        #[command(flatten)]
        card: Reference,
    },
    /// List the cards of your projects
    List {
        /// Only those of the project with this key
        #[arg(long, value_name = "KEY")]
        project: Option<String>,
        /// Archived and trashed ones too
        #[arg(long)]
        all: bool,
    },
    /// List the background tasks of a card's agent
    Tasks {
        #[command(flatten)]
        card: Reference,
    },
    /// Make a card in a passive column; its prompt is sent when it is moved to an active one
    #[command(
        after_help = "Example:\n  stib cards create 'Add dark mode' --worktree\n  stib cards move APP-7 Doing"
    )]
    Create(NewCard),
    /// Move a card. An active column starts its agent if there is a prompt; a passive one ends its waits
    #[command(after_help = "Example:\n  stib cards move 905 Done")]
    Move {
        #[command(flatten)]
        card: Reference,
        column: Option<String>,
    },
    /// Take a finished card off the board; this ends its turn and its waits
    Archive {
        #[command(flatten)]
        card: Reference,
    },
    /// Take an unwanted card off the board; this ends its turn and its waits
    Trash {
        #[command(flatten)]
        card: Reference,
    },
    /// Bring back an archived or trashed card, without its waits
    Restore {
        #[command(flatten)]
        card: Reference,
    },
    /// Delete a card for good, with its log and the worktree that Stib made for it
    Delete {
        #[command(flatten)]
        card: Reference,
        #[command(flatten)]
        worktree: deletion::WorktreeOptions,
    },
    /// Change a card's title, permissions or start; a permission holds from the agent's next start
    #[command(
        after_help = "Example:\n  stib cards set 905 --title 'Release 2.1' --can-delegate --allow-monitors=no"
    )]
    Set {
        #[command(flatten)]
        card: Reference,
        #[command(flatten)]
        settings: Settings,
    },
    /// Let another member change a card, message it and arm waits on it. That runs code as you
    Share {
        #[command(flatten)]
        card: Reference,
        user: Option<String>,
        /// Take that back
        #[arg(long)]
        revoke: bool,
    },
    /// Let a card's jobs and monitors run in another folder too
    AttachWorktree {
        #[command(flatten)]
        card: Reference,
        #[arg(value_name = "DIR")]
        directory: Option<PathBuf>,
        /// Take that back
        #[arg(long)]
        detach: bool,
    },
}

#[derive(Debug, Args)]
#[group(required = true, multiple = true)]
pub struct Settings {
    /// A new title
    #[arg(long)]
    title: Option<String>,
    /// Whether the agent may start jobs and monitors, watch logs and units, and emit, without asking
    #[arg(long, value_name = "yes|no", num_args = 0..=1, default_missing_value = "yes", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    allow_monitors: Option<bool>,
    /// Whether the agent may start further cards
    #[arg(long, value_name = "yes|no", num_args = 0..=1, default_missing_value = "yes", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    can_delegate: Option<bool>,
    /// Move a start that is still to come
    #[arg(long, value_name = "TIME", value_parser = parse_start)]
    at: Option<Timestamp>,
}

pub fn perform(verb: CardsVerb) -> Outcome {
    match verb {
        CardsVerb::Get { card } => get(card.or_own()?),
        CardsVerb::List { project, all } => {
            let cards = Daemon::find()?.cards(project, all)?;
            Ok(Printed::new(&cards, card::list(&cards)))
        }
        CardsVerb::Tasks { card } => tasks(card.or_own()?),
        CardsVerb::Create(card) => Ok(run::describe(&card.create(Call::CreateCard)?.1, true)),
        CardsVerb::Move { card, column } => {
            let (card, column) = card.with(column, "a column: stib cards move 905 Done")?;
            change(Call::MoveCard { card, column }, |card| {
                format!("is in {}: {}", card.column, card.state)
            })
        }
        CardsVerb::Archive { card } => {
            let card = card.required()?;
            change(Call::ArchiveCard { card }, shelved)
        }
        CardsVerb::Trash { card } => {
            let card = card.required()?;
            change(Call::TrashCard { card }, shelved)
        }
        CardsVerb::Restore { card } => {
            let card = card.required()?;
            let summary = |card: &CardView| format!("is back in {}", card.column);
            change(Call::RestoreCard { card }, summary)
        }
        CardsVerb::Delete { card, worktree } => deletion::delete(card.required()?, &worktree),
        CardsVerb::Set { card, settings } => {
            let card = card.required()?;
            let settings = CardSettings {
                title: settings.title,
                allow_monitors: settings.allow_monitors,
                can_delegate: settings.can_delegate,
                at: settings.at,
            };
            let OneCard { card } = Daemon::find()?.call(&Call::SetCard { card, settings })?;
            Ok(Printed::new(&card, card::details(&card)))
        }
        CardsVerb::Share { card, user, revoke } => {
            let (card, user) = card.with(user, "a user: stib cards share 905 USER")?;
            let revoke = Some(revoke);
            change(Call::ShareCard { card, user, revoke }, shared)
        }
        CardsVerb::AttachWorktree {
            card,
            directory,
            detach,
        } => {
            let (card, typed) =
                card.with(directory, "a folder: stib cards attach-worktree 905 DIR")?;
            attach(card, typed, detach)
        }
    }
}

pub fn get(card: Option<String>) -> Outcome {
    let card = Daemon::find()?.card(card)?;
    Ok(Printed::new(&card, card::details(&card)))
}

fn tasks(card: Option<String>) -> Outcome {
    let Tasks { tasks } = Daemon::find()?.call(&Call::ListTasks { card })?;
    let text = match tasks.len() {
        0 => "no background task is running".into(),
        _ => table(
            ["TASK", "DESCRIPTION"],
            tasks
                .iter()
                .map(|task| [task.id.clone(), task.description.clone()]),
        ),
    };
    Ok(Printed::new(tasks, text))
}

fn attach(card: String, typed: PathBuf, detach: bool) -> Outcome {
    // A folder that no longer exists can still be detached.
    let directory = match folders::resolve(&typed) {
        Err(_) if detach => std::path::absolute(typed)?,
        found => found?,
    };
    let summary = format!(
        "{} monitors in {}",
        if detach { "no longer runs" } else { "may run" },
        path(&directory)
    );
    change(
        Call::AttachWorktree {
            card,
            directory,
            detach: Some(detach),
        },
        |_| summary,
    )
}

/// Makes a call that changes a card, and prints `card ID` followed by `summary`.
pub fn change(call: Call, summary: impl FnOnce(&CardView) -> String) -> Outcome {
    let OneCard { card } = Daemon::find()?.call(&call)?;
    Ok(Printed::new(
        &card,
        format!("card {} {}", card.id, summary(&card)),
    ))
}

fn shared(card: &CardView) -> String {
    match card.shared_with.len() {
        0 => "is shared with nobody".into(),
        _ => format!("is shared with {}", card.shared_with.join(", ")),
    }
}

fn shelved(card: &CardView) -> String {
    let shelf = card
        .shelf
        .map(|shelf| shelf.to_string())
        .unwrap_or_default();
    format!(
        "is {shelf}, and its waits are ended. To bring it back: stib cards restore {}",
        card.id
    )
}
