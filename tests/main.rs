//! Every suite but the simulation, as one program: it links once, and keeps all cores busy.
//! `cargo test --test main cli::` runs one suite.
#![allow(clippy::unwrap_used)]

mod support;

mod actions;
mod agents;
mod board;
mod cli;
mod doctor;
mod environment;
mod excerpts;
mod faults;
mod jobs;
mod manuals;
mod notifications;
mod properties;
mod pull_requests;
mod sessions;
mod system;
mod top;
mod waits;
mod worktrees;
