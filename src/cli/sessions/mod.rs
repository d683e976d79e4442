//! Agents that a person runs in their own terminal.

use clap::Subcommand;

use super::Outcome;
use super::daemon::Daemon;
use super::failure::Failure;
use super::output::Output;
use crate::api::varlink::Claim;
use crate::api::{CARD_VARIABLE, NONCE_VARIABLE};
use crate::sys;

#[derive(Debug, Subcommand)]
pub enum SessionVerb {}

pub fn perform(verb: SessionVerb, _output: Output) -> Outcome {
    match verb {}
}

/// What this process says of itself to the daemon.
pub fn claim() -> Claim {
    Claim {
        nonce: sys::variable(NONCE_VARIABLE),
        session: None,
    }
}

/// Whether this process belongs to an agent, whose verbs act on its own card.
pub fn has_own_card() -> bool {
    sys::variable(CARD_VARIABLE).is_some()
}

/// The daemon, for a verb that arms a wait.
pub fn find_for_arming() -> Result<Daemon, Failure> {
    Daemon::find()
}
