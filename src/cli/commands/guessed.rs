//! Verbs that are not in the help, but that people guess from other tools.

use clap::Subcommand;

use super::{conversation, logs, open};
use crate::cli::arguments::Reference;
use crate::cli::outcome::Outcome;
use crate::cli::render::output::{Output, note};
use crate::client::daemon::Daemon;

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum GuessedVerb {
    /// The same as `stib answer REF allow`
    #[command(hide = true)]
    Approve {
        #[command(flatten)]
        card: Reference,
    },
    /// The same as `stib answer REF deny`
    #[command(hide = true)]
    Deny {
        #[command(flatten)]
        card: Reference,
        reason: Vec<String>,
    },
    /// Follow a card that is at work, as `stib logs -f` does, or else `stib open` it
    #[command(hide = true)]
    Attach {
        #[command(flatten)]
        card: Reference,
    },
    /// `stib send` a message, or start a parked card again; otherwise the same as `stib attach`
    #[command(hide = true)]
    Resume {
        #[command(flatten)]
        card: Reference,
        text: Vec<String>,
    },
}

pub fn perform(verb: GuessedVerb, output: Output) -> Outcome {
    match verb {
        GuessedVerb::Approve { card } => {
            conversation::answer(card.required()?, vec!["allow".into()], None)
        }
        GuessedVerb::Deny { card, reason } => {
            let words = [vec!["deny".into()], reason].concat();
            conversation::answer(card.required()?, words, None)
        }
        GuessedVerb::Attach { card } => attach(card.required()?, output),
        GuessedVerb::Resume { card, mut text } => {
            let card = card.required()?;
            if text.is_empty() && Daemon::find()?.card(Some(card.clone()))?.parked.is_some() {
                text.push("Go on.".into());
            }
            match text.is_empty() {
                true => attach(card, output),
                false => conversation::send(card, text, false),
            }
        }
    }
}

/// Opening a card ends the work that it does without a terminal, which a guess must not do.
fn attach(reference: String, output: Output) -> Outcome {
    let mut daemon = Daemon::find()?;
    let card = daemon.card(Some(reference.clone()))?;
    if card.settled || !card.live {
        return open::open(reference);
    }
    let id = card.id;
    note(&format!(
        "following card {id}, which is at work. `stib open {id}` would end that work and take over"
    ));
    logs::follow(&mut daemon, Some(reference), output)
}
