//! Helpers that more than one suite uses. The scripts in this folder are at `$SUPPORT` in every
//! test's shell.

pub mod agents;
pub mod engine;
pub mod for_all;
pub mod load;
pub mod mocks;
pub mod ntfy;
pub mod shell;
pub mod standalone;
pub mod strategies;
pub mod terminal;
pub mod test_bed;
