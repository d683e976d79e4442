//! Finding, starting and calling a daemon.

pub mod bus;
pub mod daemon;
pub mod failure;
pub mod socket;
pub mod standalone;
