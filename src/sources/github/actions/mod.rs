//! Watches GitHub Actions. The blocking command, the poller and the Pi package all run
//! [`watch::follow`], each with its own event loop.

pub mod listing;
pub mod logs;
pub mod pace;
pub mod record;
pub mod report;
pub mod resolve;
pub mod runs;
pub mod settings;
pub mod source;
pub mod target;
pub mod verdict;
pub mod view;
pub mod watch;
pub mod workflows;
