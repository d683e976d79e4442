//! Turning the daemon's replies into text and JSON.

pub mod card;
pub mod layout;
pub mod output;
pub mod wait;
