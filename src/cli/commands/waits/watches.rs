//! `stib monitor watch-card` and `unwatch`: arming and ending a wait for another card.

use clap::Args;
use serde_json::Value;

use super::arming::ArmingClient;
use crate::api::by_kind::{OneWatch, WatchSpec};
use crate::api::calls::Call;
use crate::cli::arguments::{Reference, WaitFlags, until};
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::lines;
use crate::cli::render::output::{BOLD, paint};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Until;
use crate::model::ids::WaitId;

#[derive(Debug, Args)]
#[command(after_help = "\
The watch fires once and is gone. It also fires at once if the target needs a person, is parked or
leaves the board. Arm it, then end your turn. Do not wait or poll.

Examples:
  stib monitor watch-card 905
  stib monitor watch-card APP-12 --until done --description 'the migration' --expires 8h")]
pub struct WatchArguments {
    #[command(flatten)]
    target: Reference,
    /// stopped: its turn is over; settled: its background work too; done: and nothing is armed or queued
    #[arg(long, default_value = "stopped", ignore_case = true, value_parser = until())]
    until: Until,
    #[command(flatten)]
    flags: WaitFlags,
}

pub fn watch_card(arguments: WatchArguments) -> Outcome {
    let target = arguments.target.required()?;
    let mut arming = ArmingClient::begin()?;
    if !arming.has_feature("card_watches") {
        return Err(Failure::new(
            "DAEMON_TOO_OLD",
            "this daemon has no card watches. Update Stib, and restart stibd",
        ));
    }
    let watch = WatchSpec {
        until: arguments.until,
        description: arguments.flags.description,
        expires_ms: arguments.flags.expires_ms,
    };
    let OneWatch { watch } = arming.daemon.call(&Call::WatchCard {
        card: arguments.flags.on.card,
        target,
        watch,
    })?;
    arming.warn_if_wait_may_pause(watch.card);
    let name = paint(BOLD, format!("watch {}", watch.id));
    let armed = format!(
        "{name} armed: {}, until card {} is {}",
        watch.description, watch.target, watch.until
    );
    let text = lines(
        [armed]
            .into_iter()
            .chain(arming.end_turn_advice("when the watch fires")),
    );
    Ok(Printed::new(watch, text))
}

pub fn unwatch(card: Option<String>, id: WaitId) -> Outcome {
    let removed: Value = Daemon::find()?.call(&Call::Unwatch { card, id })?;
    Ok(Printed::new(removed, format!("removed watch {id}")))
}
