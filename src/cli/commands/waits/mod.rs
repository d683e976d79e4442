//! The verbs that arm, show and end waits.

pub mod actions;
pub mod monitors;
pub mod watches;
pub mod why;
