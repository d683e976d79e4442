//! The checks of `stib doctor`. Those in `daemon` run in the person's shell. The rest run in a
//! worker, starting from `probe`, so that they see what an agent would see.

mod agents;
pub mod daemon;
mod github;
mod notifications;
pub mod probe;
mod setup;
