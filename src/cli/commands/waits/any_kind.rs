//! `stib waits` and `stib cancel`, which serve every kind of wait.

use clap::{Args, Subcommand};

use crate::api::calls::Call;
use crate::api::waits::{CancelledWait, CancelledWaits, WaitDetail, WaitPage};
use crate::cli::arguments::{OnCard, wait_id};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::wait;
use crate::client::daemon::Daemon;
use crate::model::ids::WaitId;

#[derive(Debug, Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "\
An agent sees its card's waits. A person who gives no --card sees those of all their own cards.

Examples:
  stib waits
  stib waits --card 905
  stib waits show 7"
)]
pub struct WaitsArguments {
    #[command(subcommand)]
    verb: Option<WaitsVerb>,
    #[command(flatten)]
    on: OnCard,
}

#[derive(Debug, Subcommand)]
enum WaitsVerb {
    /// Show all about one wait
    Show {
        /// As in 7 or actions-7
        #[arg(value_parser = wait_id)]
        id: WaitId,
        #[command(flatten)]
        on: OnCard,
    },
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:\n  stib cancel 7 actions-8\n  stib cancel --all --card 905")]
pub struct CancelArguments {
    /// As in 7 or actions-7; several may be given, also with commas between them
    #[arg(value_parser = wait_id, value_delimiter = ',', required_unless_present = "all")]
    id: Vec<WaitId>,
    /// All of the card's waits
    #[arg(long, conflicts_with = "id")]
    all: bool,
    #[command(flatten)]
    on: OnCard,
}

pub fn waits(arguments: WaitsArguments) -> Outcome {
    let mut daemon = Daemon::find()?;
    if let Some(WaitsVerb::Show { id, on }) = arguments.verb {
        let detail: WaitDetail = daemon.call(&Call::GetWait { card: on.card, id })?;
        let printed = Printed::new(&detail.wait, wait::details(&detail));
        return Ok(printed
            .with("options", detail.options)
            .with("directory", detail.directory));
    }
    let (mut waits, mut after) = (Vec::new(), None);
    loop {
        let card = arguments.on.card.clone();
        let page: WaitPage = daemon.call(&Call::GetWaits { card, after })?;
        waits.extend(page.waits);
        after = page.next;
        if after.is_none() {
            return Ok(Printed::new(&waits, wait::list_any(&waits)));
        }
    }
}

pub fn cancel(CancelArguments { id: ids, all, on }: CancelArguments) -> Outcome {
    let call = Call::CancelWaits {
        card: on.card,
        ids,
        all: Some(all),
    };
    let reply: CancelledWaits = Daemon::find()?.call(&call)?;
    let line = |wait: &CancelledWait| {
        format!(
            "cancelled wait {}{}",
            wait.id,
            wait::dropped(wait.dropped_events)
        )
    };
    let text = match reply.cancelled.is_empty() {
        true => "nothing was armed".into(),
        false => lines(reply.cancelled.iter().map(line)),
    };
    Ok(Printed::new(reply, text))
}
