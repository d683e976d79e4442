//! Turning the failures of agents and their providers into endings and messages.

pub mod program;
pub mod provider;
pub mod reset_time;
