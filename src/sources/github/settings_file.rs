//! Reading a person's file of settings for one kind of watch.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::model::time::parse_duration;
use crate::sys::{Context, if_exists};

/// A missing file is read as an empty one.
pub fn load<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    let text = if_exists(std::fs::read_to_string(file)).context(file.display())?;
    toml::from_str(&text.unwrap_or_default())
        .map_err(io::Error::other)
        .context(file.display())
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&String::deserialize(input)?).map_err(Error::custom)
}

pub fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    Some(duration(input)?)
        .filter(|duration| duration.as_millis() > 0)
        .ok_or_else(|| Error::custom("must be at least 1ms"))
}
