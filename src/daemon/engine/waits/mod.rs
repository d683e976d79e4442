//! Arming, running and ending waits.

pub mod actions;
pub mod monitors;
pub mod pollers;
pub mod watches;
