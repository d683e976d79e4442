//! Watches a pull request from its first push to its merge.
//!
//! Each poll, `read` makes a [`snapshot::Snapshot`] of what GitHub says, `rules` compare it with what
//! the agent has been told, and `words` put the events into text. The blocking command and the poller
//! both do that through [`watch`].

pub mod blocking;
pub mod card_watches;
pub mod checks;
mod excerpts;
pub mod options;
pub mod pace;
pub mod read;
pub mod resolve;
pub mod rules;
pub mod settings;
pub mod snapshot;
pub mod source;
pub mod trust;
pub mod watch;
pub mod words;
