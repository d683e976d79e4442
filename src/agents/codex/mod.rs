//! TODO

pub mod terminal;
pub mod setup;
pub mod requests;
pub mod protocol;
pub mod outcome;
pub mod launch;


