//! The verbs that arm, show and end waits.

pub mod actions;
mod arming;
pub mod monitors;
pub mod watches;
pub mod why;
