//! The caller's variables, as a card or a wait keeps them.

use super::failure::Failure;
use crate::model::environment::{Environment, carried};
use crate::sys;

/// What the daemon stores, so that a worker can later have this shell's environment.
pub fn for_storing() -> Result<Environment, Failure> {
    Ok(carried(sys::variables()))
}
