//! Applies the rules to what is stored. Inputs and the time go in, each batch of them is one
//! transaction, and what is to be done comes out once that is committed. The engine has no socket,
//! process or clock, so a simulation can drive it as the daemon does.
//!
//! `state` lists the engine's parts, `process` runs a batch, and `cards` is the one path by which
//! a card changes.

mod batch;
mod calls;
mod cards;
pub mod cross_card;
mod disk;
mod feed;
mod inputs;
mod names;
mod process;
mod recovery;
mod set_aside;
pub mod slots;
mod state;
mod transcripts;
mod views;
mod waits;
mod workers;

pub use inputs::{AccountCheck, CallId, Input, MachineInfo, Output, Peer};
pub use state::Engine;
