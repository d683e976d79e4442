//! Finding the secrets that the caller's shell has and their env file lacks. Agents and monitors
//! get secrets only from that file.

use std::io;

use super::env_file::{EnvFile, is_name};
use crate::model::environment::secrets;
use crate::sys::{self, paths};

/// Loads the caller's env file.
pub fn env_file() -> io::Result<EnvFile> {
    EnvFile::load(&paths::config_folder(&sys::variable))
}

/// The names of the secrets that this shell has and the env file lacks.
pub fn missing(file: &EnvFile) -> Vec<String> {
    let (shell, kept) = (sys::variables().collect(), file.variables());
    let lacking = secrets(&shell).filter(|name| is_name(name) && !kept.contains_key(*name));
    lacking.map(String::from).collect()
}

/// A note on how to pass on the missing secrets, if there are any.
pub fn advice(file: &EnvFile) -> Option<String> {
    let names = Some(missing(file).join(" ")).filter(|names| !names.is_empty())?;
    Some(format!(
        "agents and monitors do not get this shell's credentials. To pass them on: stib env keep {names}"
    ))
}

/// The [`advice`] for the caller's env file, or else why that file cannot be read.
pub fn advice_or_error() -> Option<String> {
    env_file().map_or_else(|error| Some(error.to_string()), |file| advice(&file))
}
