//! Watching GitHub Actions through `gh`. The blocking command, the poller and the Pi package all
//! run [`watch::follow`], each in its own [`world::World`].

pub mod address;
pub mod checkout;
pub mod client;
pub mod conflict;
pub mod evidence;
pub mod excerpt;
pub mod failed_log;
pub mod gh;
pub mod gh_output;
pub mod listing;
pub mod log_report;
pub mod machine;
pub mod pace;
pub mod record;
pub mod refusal;
pub mod relevance;
pub mod report;
pub mod resolve;
pub mod runs;
pub mod settings;
pub mod storage;
pub mod target;
pub mod verdict;
pub mod view;
pub mod watch;
pub mod workflows;
pub mod world;
