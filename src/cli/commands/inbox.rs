//! `stib inbox`.

use clap::Args;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::Output;

#[derive(Debug, Default, Args)]
pub struct InboxArguments {}

pub fn inbox(_arguments: InboxArguments, _output: Output) -> Outcome {
    Ok(Printed::nothing())
}
