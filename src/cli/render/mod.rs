//! Turning the daemon's replies into text and JSON.

pub mod card;
pub mod layout;
pub mod log;
pub mod output;
pub mod project;
pub mod request;
pub mod spending;
pub mod state;
pub mod wait;
