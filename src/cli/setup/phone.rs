//! `stib setup phone`.

use crate::cli::outcome::{Outcome, Printed};

pub fn perform(_server: Option<String>, _undo: bool) -> Outcome {
    Ok(Printed::nothing())
}
