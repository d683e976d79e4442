//! The verbs that give an overview, and that look after an installation.

use clap::Subcommand;

use super::Outcome;
use super::output::Output;

#[derive(Debug, Subcommand)]
pub enum CareVerb {}

pub fn perform(verb: CareVerb, _output: Output) -> Outcome {
    match verb {}
}
