//! TODO

pub mod setup;
pub mod requests;
pub mod protocol;
pub mod outcome;
pub mod launch;
pub mod hooks;
pub mod background;


