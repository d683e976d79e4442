//! `stib diff`.

use clap::Args;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;

#[derive(Debug, Default, Args)]
pub struct DiffArguments {}

pub fn diff(_arguments: DiffArguments, _output: Output) -> Outcome {
    Ok(Printed::nothing())
}
