//! `stib actions`.

use clap::Subcommand;

use super::Outcome;
use super::output::Output;

#[derive(Debug, Subcommand)]
pub enum ActionsVerb {}

pub fn perform(verb: ActionsVerb, _: Output) -> Outcome {
    match verb {}
}
