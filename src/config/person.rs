//! A person's `config.toml`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Deserialize;

use crate::model::agent::AgentKind;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PersonConfig {
    pub default_agent: Option<String>,
    pub profiles: BTreeMap<String, Profile>,
}

/// A named way to start one of the built-in agents.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub agent: AgentKind,
    pub program: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
}

impl PersonConfig {
    pub fn load(config_folder: &Path) -> io::Result<Self> {
        super::read_toml(&config_folder.join("config.toml"))
    }
}
