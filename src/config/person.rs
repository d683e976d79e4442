//! A person's `config.toml`.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use http::Uri;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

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

/// Where a person is notified.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channels {
    pub desktop: bool,
    #[serde(deserialize_with = "topic")]
    pub ntfy: Option<Endpoint>,
    pub webhook: Option<Endpoint>,
}

impl Default for Channels {
    fn default() -> Self {
        Self {
            desktop: true,
            ntfy: None,
            webhook: None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(pub Uri);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.trim().parse::<Uri>().ok();
        let address =
            address.filter(|address| matches!(address.scheme_str(), Some("http" | "https")));
        address
            .map(Self)
            .ok_or("expected an address that starts with https:// or http://")
    }
}

impl Endpoint {
    /// Splits an ntfy address into the server's address, with any query, and the topic's name.
    pub fn split_topic(&self) -> Option<(String, &str)> {
        let (scheme, host) = (self.0.scheme_str()?, self.0.authority()?);
        let (folder, topic) = self.0.path().trim_end_matches('/').rsplit_once('/')?;
        let query = self
            .0
            .query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default();
        Some((format!("{scheme}://{host}{folder}/{query}"), topic))
    }
}

fn topic<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Endpoint>, D::Error> {
    let endpoint = Endpoint::deserialize(input)?;
    match endpoint.split_topic() {
        Some(_) => Ok(Some(endpoint)),
        None => Err(D::Error::custom(
            "end the address with the topic, as in https://ntfy.sh/my-topic",
        )),
    }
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
