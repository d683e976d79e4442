//! Sessions that a person starts in a terminal: the real programs under tmux, against the mock model.
#![allow(clippy::unwrap_used)]

#[path = "../support/bed.rs"]
mod bed;
#[path = "../agents/desk.rs"]
#[allow(dead_code, reason = "this binary uses a part")]
mod desk;
#[path = "../support/model.rs"]
mod model;
#[path = "../support/real_agents.rs"]
mod real_agents;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod room;

mod claude;
mod codex;
mod lives;
mod mcp;
mod scripted;
mod setup;
