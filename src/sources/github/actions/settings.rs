//! A person's `actions.toml`: the intervals, timeouts and counts of a watch.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use crate::sources::github::settings_file::{self, duration, positive};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The time between polls during `fast_period`.
    #[serde(deserialize_with = "positive")]
    pub fast_interval: Duration,
    /// How long a new watch polls at `fast_interval`, before it changes to `slow_interval`.
    #[serde(deserialize_with = "duration")]
    pub fast_period: Duration,
    #[serde(deserialize_with = "positive")]
    pub slow_interval: Duration,
    #[serde(deserialize_with = "positive")]
    pub request_timeout: Duration,
    #[serde(deserialize_with = "positive")]
    pub log_timeout: Duration,
    /// How many polls in a row may fail before a watch with limited retries gives up. Any watch
    /// gives up after this many polls that find its run deleted.
    pub errors_in_a_row: u32,
    /// How long the network may take to come up after a boot or a suspend.
    #[serde(deserialize_with = "duration")]
    pub wake_grace: Duration,
    /// How long to wait for a commit's first run to appear.
    #[serde(deserialize_with = "duration")]
    pub first_run_wait: Duration,
    /// How long to wait after a failure, in case more jobs, logs or a retry appear.
    #[serde(deserialize_with = "duration")]
    pub failure_grace: Duration,
    /// How long GitHub may leave a run open after its last job, before it counts as stalled.
    #[serde(deserialize_with = "duration")]
    pub stalled_after: Duration,
    /// How long a card's whole logs are kept.
    #[serde(deserialize_with = "positive")]
    pub keep_logs: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            fast_interval: seconds(3),
            fast_period: seconds(60),
            slow_interval: seconds(15),
            request_timeout: seconds(30),
            log_timeout: seconds(300),
            errors_in_a_row: 5,
            wake_grace: seconds(120),
            first_run_wait: seconds(90),
            failure_grace: seconds(5),
            stalled_after: seconds(600),
            keep_logs: seconds(30 * 24 * 3600),
        }
    }
}

impl Settings {
    pub fn load(config_folder: &Path) -> io::Result<Self> {
        settings_file::load(&config_folder.join("actions.toml"))
    }
}
