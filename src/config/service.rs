//! `stibd.toml`, the daemon's settings: reading the file, and printing its defaults.

use std::io;
use std::path::Path;

use serde::Deserialize;

use super::resources::Resources;
use crate::model::limits::{
    AgentLimits, DeliveryLimits, JobLimits, Key, Limits, MonitorLimits, PersonLimits, Retention,
    Table, ToToml, WatchLimits, settings_table,
};

const COMMENT_WIDTH: usize = 80;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceConfig {
    monitors: MonitorLimits,
    jobs: JobLimits,
    watches: WatchLimits,
    delivery: DeliveryLimits,
    agents: AgentLimits,
    people: PersonLimits,
    retention: Retention,
    pub accounts: Accounts,
    pub resources: Resources,
}

settings_table! {
    /// Who may use the system service. Only that service reads this table.
    Accounts {
        /// Who may use the service, as a list of users and groups: ["alice", "@developers"].
        /// Everybody else is refused, and nothing is started as them. Unset, every ordinary account
        /// may.
        only: Option<Vec<String>> = None,
        /// The service runs nothing as root, or as a system, expired or no-login account, unless
        /// its name is in this list. Such an account may use it, whatever "only" says.
        also_allow: Vec<String> = Vec::new(),
    }
}

impl ToToml for Vec<String> {
    fn to_toml(&self) -> Option<String> {
        Some(toml::Value::from(self.clone()).to_string())
    }
}

impl ToToml for Option<Vec<String>> {
    fn to_toml(&self) -> Option<String> {
        self.as_ref()?.to_toml()
    }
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

    /// Every table, by its name in the file.
    pub fn tables(&self) -> Vec<(&'static str, Table)> {
        vec![
            ("monitors", self.monitors.table()),
            ("jobs", self.jobs.table()),
            ("watches", self.watches.table()),
            ("delivery", self.delivery.table()),
            ("agents", self.agents.table()),
            ("people", self.people.table()),
            ("retention", self.retention.table()),
            ("resources.monitor", self.resources.monitor_table()),
            ("resources.job", self.resources.job_table()),
            ("resources.agent", self.resources.agent_table()),
            ("accounts", self.accounts.table()),
        ]
    }

    pub fn limits(&self) -> Limits {
        Limits {
            monitors: self.monitors.clone(),
            jobs: self.jobs.clone(),
            watches: self.watches.clone(),
            delivery: self.delivery.clone(),
            agents: self.agents.clone(),
            people: self.people.clone(),
            retention: self.retention.clone(),
        }
    }
}

/// A settings file that describes every key, and has its default commented out.
pub fn default_file() -> String {
    let mut file = comment(
        "Stib's settings, each with its default. See stibd.toml(5). To change one, remove its #. \
         Then, for the system service, run: systemctl reload stibd",
    );
    for (name, table) in ServiceConfig::default().tables() {
        file += &format!("\n[{name}]\n{}", comment(table.description));
        for key in table.keys {
            let assignment = match key.value {
                Some(value) => format!("#{} = {value}", key.name),
                None => format!("## {} = ...", key.name),
            };
            file += &format!("\n{}{assignment}\n", comment(key.description));
        }
    }
    file
}

/// Wraps `text` in comment lines. They start with `##`, to differ from a key that is commented out.
fn comment(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COMMENT_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("## {word}")),
        }
    }
    lines.join("\n") + "\n"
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
    fn the_default_file_sets_nothing_and_shows_the_true_defaults() {
        let file = default_file();
        assert_eq!(load(&file).unwrap(), ServiceConfig::default());
        let uncommented = file.replace("\n#", "\n");
        assert!(
            uncommented.contains("\noutage_limit = \"3d\"\n"),
            "{uncommented}"
        );
        assert_eq!(load(&uncommented).unwrap(), ServiceConfig::default());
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
