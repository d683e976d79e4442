//! `stibd.toml`.

use std::io;
use std::path::Path;

use serde::Deserialize;

use super::resources::Resources;
use crate::model::limits::{
    AgentLimits, DeliveryLimits, Limits, MonitorLimits, PersonLimits, Retention, WatchLimits,
};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceConfig {
    monitors: MonitorLimits,
    watches: WatchLimits,
    delivery: DeliveryLimits,
    agents: AgentLimits,
    people: PersonLimits,
    retention: Retention,
    pub accounts: Accounts,
    pub resources: Resources,
}

/// Whom the system service runs things as.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Accounts {
    /// If set, only these users and `@groups` may use the service, beside root and `also_allow`.
    pub only: Option<Vec<String>>,
    /// Names of accounts that are permitted although they are no ordinary login accounts.
    pub also_allow: Vec<String>,
}

impl ServiceConfig {
    pub fn load(file: &Path) -> io::Result<Self> {
        let config: Self = super::read_toml(file)?;
        if config.monitors.min_interval > config.monitors.max_interval {
            let why =
                "monitors.min_interval is more than monitors.max_interval. Change one of them";
            return Err(super::invalid(file, why));
        }
        Ok(config)
    }

    pub fn limits(&self) -> Limits {
        Limits {
            monitors: self.monitors.clone(),
            watches: self.watches.clone(),
            delivery: self.delivery.clone(),
            agents: self.agents.clone(),
            people: self.people.clone(),
            retention: self.retention.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str) -> io::Result<ServiceConfig> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        ServiceConfig::load(file.path())
    }

    #[test]
    fn a_file_from_another_editor_reads_the_same() {
        let clean = load("[delivery]\nwindow = \"250ms\"\n").unwrap();
        assert_eq!(clean.delivery.window.as_millis(), 250);
        assert_eq!(
            load("\u{feff}[delivery]\r\n window=' 250 MS'").unwrap(),
            clean
        );
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for (text, words) in [
            ("[monitors]\n\nper_crad = 3", "unknown field `per_crad`"),
            ("[delivery]\n\nwindow = 10", "such as \"45s\""),
            ("[delivery]\n\nwindow = \"10\"", "10 has no unit"),
            ("[agents]\n\ntotal = 0", "at least 1"),
            ("[watches]\n\nper_card = -1", "whole number"),
            ("[agents]\n\ntotal = '8'", "whole number"),
        ] {
            let message = load(text).unwrap_err().to_string();
            assert!(
                message.contains("line 3") && message.contains(words),
                "{message}"
            );
        }
    }
}
