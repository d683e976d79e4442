//! The verbs that arm, show and end waits.

pub mod actions;
pub mod any_kind;
mod arming;
pub mod emit;
mod foreground;
pub mod jobs;
pub mod monitors;
pub mod pull_requests;
pub mod watches;
pub mod when;
pub mod why;
