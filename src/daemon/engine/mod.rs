//! Applies the model's rules to the stored state. Each batch of inputs is one transaction, and its
//! outputs are returned after the commit. The engine has no socket, process or clock, so a
//! simulation can drive it as the daemon does.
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
mod spending;
mod state;
mod transcripts;
mod views;
mod waits;
mod workers;

pub use inputs::{AccountCheck, CallId, Input, MachineInfo, Output, Peer};
pub use state::Engine;
