//! The verbs that arm, show and end waits.

pub mod actions;
pub mod any_kind;
mod arming;
pub mod monitors;
pub mod watches;
pub mod when;
pub mod why;
