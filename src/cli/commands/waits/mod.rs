//! The verbs that arm, show and end waits.

pub mod actions;
pub mod any_kind;
mod arming;
pub mod emit;
pub mod jobs;
pub mod monitors;
pub mod watches;
pub mod when;
pub mod why;
