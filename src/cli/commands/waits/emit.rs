//! `stib emit`: sending an event to the waits for its name.

use clap::Args;

use crate::api::calls::Call;
use crate::api::waits::Emitted;
use crate::cli::arguments::text_or_stdin;
use crate::cli::caller::identity::has_own_card;
use crate::cli::commands::projects::lookup::InProject;
use crate::cli::outcome::{Outcome, Printed};
use crate::client::daemon::Daemon;
use crate::model::text::count;

#[derive(Debug, Args)]
#[command(after_help = "\
It needs no card, and returns once the event is stored. Your own cards hear it, and those that are
shared with you.

Examples:
  stib emit deployed 'v1.4 is live'
  git log -1 --oneline | stib emit pushed -
  ssh build-host stib emit nightly-done --project APP")]
pub struct EmitArguments {
    /// The event's name, as in `stib when event NAME`
    name: String,
    /// What to tell the agents, or - to read it from stdin
    text: Vec<String>,
    #[command(flatten)]
    project: InProject,
}

pub fn emit(
    EmitArguments {
        name,
        text,
        project,
    }: EmitArguments,
) -> Outcome {
    let text = Some(text_or_stdin(text.join(" "))?);
    let project = match project.project.is_some() || has_own_card() {
        true => project.project,
        false => Some(project.find()?.key),
    };
    let emitted: Emitted = Daemon::find()?.call(&Call::Emit {
        project,
        name,
        text,
    })?;
    let mut text = format!("heard by {}", count(emitted.heard, "wait"));
    if emitted.missed > 0 {
        text += &format!(
            ", and missed by {} with too many undelivered events",
            emitted.missed
        );
    }
    Ok(Printed::new(emitted, text))
}
