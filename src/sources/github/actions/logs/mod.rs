//! The logs of failed jobs: fetching them, and choosing the lines that explain the failure.

pub mod collector;
pub mod excerpt;
pub mod failed_log;
pub mod location;
pub mod log_report;
