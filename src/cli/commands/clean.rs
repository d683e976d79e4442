//! `stib clean`.

use clap::Args;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;

#[derive(Debug, Default, Args)]
pub struct CleanArguments {}

pub fn clean(_arguments: CleanArguments, _output: Output) -> Outcome {
    Ok(Printed::nothing())
}
