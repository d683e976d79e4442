//! Finding, starting and calling a daemon.

pub mod bus;
pub mod caveat;
pub mod daemon;
pub mod failure;
mod queries;
pub mod settings;
pub mod socket;
pub mod standalone;
pub mod systemd;
