//! The real programs as a user meets them, each test with a standalone daemon of its own.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod agents;
mod backup;
mod callers;
mod closed_pipe;
mod command_line;
mod delivery;
mod descendants;
mod environment;
mod monitor_options;
mod monitor_output;
mod monitor_refusals;
mod settings;
mod socket;
