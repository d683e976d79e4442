//! `stib cards set`.

use clap::Args;
use clap::builder::BoolishValueParser;
use jiff::Timestamp;

use super::limits::LimitFlags;
use crate::agents::flags::change::{as_typed, with_changed_arguments};
use crate::api::calls::{Call, CardSettings};
use crate::api::replies::{CardDetail, OneCard};
use crate::cli::arguments::parse_start;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::card;
use crate::cli::render::output::note;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;

#[derive(Debug, Args)]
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
    #[command(flatten)]
    limits: LimitFlags,
    /// Take back all that `stib answer REF always` has allowed, from the agent's next start on
    #[arg(long)]
    forget_always: bool,
    /// Drop the flags that the agent has, before any new ones are added
    #[arg(long)]
    reset_flags: bool,
    /// Flags for the agent, each in place of the one that it has; for `acp` and `command`, the program and all its arguments
    #[arg(last = true, value_name = "AGENT ARGS")]
    agent_args: Vec<String>,
}

pub fn set(card: String, given: Settings) -> Outcome {
    let mut settings = CardSettings {
        title: given.title,
        allow_monitors: given.allow_monitors,
        can_delegate: given.can_delegate,
        at: given.at,
        forget_always: given.forget_always.then_some(true),
        ..CardSettings::default()
    };
    let changes_agent = given.reset_flags || !given.agent_args.is_empty();
    if settings == CardSettings::default() && !changes_agent && !given.limits.is_given() {
        return Err(Failure::usage(
            "say what to change, as in --title TEXT, --max-cost 5 or -- AGENT ARGS. `stib help cards set` lists the rest",
        ));
    }
    let mut daemon = Daemon::find()?;
    if changes_agent || given.limits.is_given() {
        let reference = Some(card.clone());
        let before: CardDetail = daemon.call(&Call::GetCard { card: reference })?;
        settings.limits = (given.limits.is_given()).then(|| given.limits.over(before.card.limits));
        if changes_agent {
            let (card, owner) = (before.card.id, before.card.owner);
            let agent = before.agent.ok_or(Refusal::NotOwner { card, owner })?;
            let changed = with_changed_arguments(&agent, given.agent_args, given.reset_flags);
            settings.agent = Some(changed.map_err(Failure::usage)?);
        }
    }
    let command_line = settings.agent.as_ref().map(as_typed);
    let OneCard { card } = daemon.call(&Call::SetCard { card, settings })?;
    if let Some(command_line) = command_line {
        note(&format!(
            "from its next start, the agent is: {command_line}"
        ));
        if !card.always_allowed.is_empty() {
            note(&format!(
                "what `always` has allowed still holds. To take it back: stib cards set {} --forget-always",
                card.id
            ));
        }
    }
    Ok(Printed::new(&card, card::details(&card)))
}
