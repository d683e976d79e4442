//! Sessions that a person starts in a terminal: the real programs under tmux, against the mock model.

mod claude;
mod codex;
mod lifecycle;
pub mod mcp;
mod scripted;
mod setup;
pub mod user;
