//! The code behind `stib`, `stibd`, `stib-worker`, `stib-worker-full` and `stib-spawn`.
//!
//! This library is internal: it may change in any release. Programs should use the command line
//! or the Varlink socket, which stay compatible.

pub mod agents;
pub mod api;
pub mod cli;
pub mod client;
pub mod config;
pub mod daemon;
pub mod doctor;
pub mod excerpt;
pub mod launch;
pub mod model;
pub mod sources;
pub mod store;
pub mod sys;
pub mod worker;

#[cfg(test)]
#[path = "../tests/support/for_all.rs"]
mod for_all;
