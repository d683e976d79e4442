//! TODO

pub mod setup;
pub mod protocol;
pub mod launch;
pub mod dialogs;


