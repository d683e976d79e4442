//! A person's `pr.toml`: a watch's times, and whom it trusts.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::trust::parse_login;
use crate::sources::github::actions;
use crate::sources::github::settings_file::{self, duration, positive};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The time between polls while checks run.
    #[serde(deserialize_with = "positive")]
    pub busy_interval: Duration,
    #[serde(deserialize_with = "positive")]
    pub idle_interval: Duration,
    /// The time between polls once nothing has changed for `quiet_after`.
    #[serde(deserialize_with = "positive")]
    pub quiet_interval: Duration,
    #[serde(deserialize_with = "duration")]
    pub quiet_after: Duration,
    /// How long a failure is held for others to join it, while checks still run.
    #[serde(deserialize_with = "duration")]
    pub gather_failures: Duration,
    /// How long after the other checks have ended a required one may still appear.
    #[serde(deserialize_with = "duration")]
    pub missing_check_after: Duration,
    #[serde(deserialize_with = "logins")]
    pub trust: Vec<String>,
    /// `actions.toml`, whose timeouts and rules for logs hold here too.
    #[serde(skip)]
    pub actions: actions::settings::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self {
            busy_interval: seconds(15),
            idle_interval: seconds(60),
            quiet_interval: seconds(300),
            quiet_after: seconds(3600),
            gather_failures: seconds(120),
            missing_check_after: seconds(600),
            trust: Vec::new(),
            actions: Default::default(),
        }
    }
}

impl Settings {
    pub fn load(config_folder: &Path) -> io::Result<Self> {
        Ok(Self {
            actions: actions::settings::Settings::load(config_folder)?,
            ..settings_file::load(&config_folder.join("pr.toml"))?
        })
    }
}

fn logins<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let typed = Vec::<String>::deserialize(input)?;
    typed
        .iter()
        .map(|login| parse_login(login).map_err(Error::custom))
        .collect()
}
