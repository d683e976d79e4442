//! Turning the daemon's replies into text and JSON.

pub mod card;
pub mod facts;
pub mod layout;
pub mod log;
pub mod next;
pub mod output;
pub mod project;
pub mod request;
#[cfg(test)]
pub mod samples;
pub mod spending;
pub mod state;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod wait;
