//! The hosts of real agent programs. Each test has a standalone daemon and a mock model of its own.
#![allow(clippy::unwrap_used)]

#[path = "../support/model.rs"]
mod model;
#[path = "../support/real_agents.rs"]
mod real_agents;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod acp_sessions;
mod claude_background;
mod claude_requests;
mod claude_streams;
mod claude_waits;
mod codex_requests;
mod conformance;
mod desk;
mod failed_turns;
mod flags;
mod outages;
mod own_sessions;
mod pi_dialogs;
mod protocols;
mod real_turn;
mod rig;
mod sandboxes;
mod spent;
