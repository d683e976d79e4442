//! `stib cards`: showing, creating, moving and changing cards.

pub mod deletion;
pub mod limits;
mod settings;
pub mod several;

use std::path::PathBuf;

use clap::Subcommand;

use super::run::{self, NewCard};
use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard, Tasks};
use crate::cli::arguments::{Reference, References};
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::card;
use crate::cli::render::layout::{path, table};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use several::for_each;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum CardsVerb {
    /// Show one card: its state, what it asks, and its last reply
    #[command(alias = "show", after_help = "Example:\n  stib cards get 905 --json")]
    Get {
        #[command(flatten)]
        card: Reference,
    },
    /// List the cards of your projects
    #[command(alias = "ls")]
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
    #[command(
        after_help = "Examples:\n  stib cards move 905 Done\n  stib cards move 905 906 Doing"
    )]
    Move {
        /// One card or several, and then the column
        #[arg(value_name = "REF... COLUMN")]
        words: Vec<String>,
    },
    /// Take a finished card off the board; this ends its turn and its waits
    Archive {
        #[command(flatten)]
        cards: References,
    },
    /// Take an unwanted card off the board; this ends its turn and its waits
    Trash {
        #[command(flatten)]
        cards: References,
    },
    /// Bring back an archived or trashed card, without its waits
    Restore {
        #[command(flatten)]
        cards: References,
    },
    /// Delete a card for good, with its log and the worktree that Stib made for it
    Delete {
        #[command(flatten)]
        cards: References,
        #[command(flatten)]
        worktree: deletion::WorktreeOptions,
    },
    /// Change a card's title, limits, start, permissions or agent's flags; the last two hold from the agent's next start
    #[command(after_help = "\
Examples:
  stib cards set 905 --title 'Release 2.1' --can-delegate --allow-monitors=no
  stib cards set 905 --max-cost 10
  stib cards set 905 -- --permission-mode acceptEdits")]
    Set {
        #[command(flatten)]
        card: Reference,
        #[command(flatten)]
        settings: settings::Settings,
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

pub fn perform(verb: CardsVerb) -> Outcome {
    match verb {
        CardsVerb::Get { card } => get(card.or_own()?),
        CardsVerb::List { project, all } => {
            let cards = Daemon::find()?.cards(project, all)?;
            Ok(Printed::new(&cards, card::list(&cards)))
        }
        CardsVerb::Tasks { card } => tasks(card.or_own()?),
        CardsVerb::Create(card) => Ok(run::describe(&card.create(Call::CreateCard)?.1, true)),
        CardsVerb::Move { words } => {
            let mut cards = References { cards: words }.required()?;
            let column = cards.pop().filter(|_| !cards.is_empty());
            let column = column.ok_or_else(|| {
                Failure::usage("give a card and a column: stib cards move 905 Done")
            })?;
            for_each(cards, |card| {
                let column = column.clone();
                change(Call::MoveCard { card, column }, |card| {
                    format!("is in {}: {}", card.column, card::state(card))
                })
            })
        }
        CardsVerb::Archive { cards } => for_each(cards.required()?, |card| {
            change(Call::ArchiveCard { card }, shelved)
        }),
        CardsVerb::Trash { cards } => for_each(cards.required()?, |card| {
            change(Call::TrashCard { card }, shelved)
        }),
        CardsVerb::Restore { cards } => for_each(cards.required()?, |card| {
            change(Call::RestoreCard { card }, |card| {
                format!("is back in {}", card.column)
            })
        }),
        CardsVerb::Delete { cards, worktree } => {
            for_each(cards.required()?, |card| deletion::delete(card, &worktree))
        }
        CardsVerb::Set { card, settings } => settings::set(card.required()?, settings),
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
