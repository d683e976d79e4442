//! A person's `config.toml`.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::notifications::Channels;
use super::spending::{CostLimit, TokenLimit};
use crate::model::agent::AgentKind;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PersonConfig {
    pub default_agent: Option<String>,
    /// This and the next are the defaults for `--max-cost` and `--max-tokens`.
    pub max_cost: Option<CostLimit>,
    pub max_tokens: Option<TokenLimit>,
    pub profiles: BTreeMap<String, Profile>,
    pub notifications: Channels,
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
        super::read_toml(&Self::file(config_folder))
    }

    pub fn file(config_folder: &Path) -> PathBuf {
        config_folder.join("config.toml")
    }

    /// Replaces the file, or the one that it links to. Only its owner can read the new one.
    pub fn write(config_folder: &Path, text: &str) -> io::Result<()> {
        let file = Self::file(config_folder);
        super::write_private(&file.canonicalize().unwrap_or(file), text)
    }
}
