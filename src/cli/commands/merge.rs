//! `stib merge`.

use clap::Args;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;

#[derive(Debug, Default, Args)]
pub struct MergeArguments {}

pub fn merge(_arguments: MergeArguments, _output: Output) -> Outcome {
    Ok(Printed::nothing())
}
