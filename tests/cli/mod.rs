//! The command line, with the real programs. Each test has a standalone daemon of its own.

mod agent_start;
mod backup;
mod callers;
mod closed_pipe;
mod command_line;
mod daemon;
mod delivery;
mod descendants;
mod guesses;
mod monitor_options;
mod monitor_output;
mod monitor_refusals;
mod settings;
pub mod socket;
mod variables;
