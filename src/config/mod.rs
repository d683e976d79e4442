//! The service's settings, and a person's.

pub mod env_file;
pub mod person;
pub mod resources;
pub mod service;

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::sys::Context;

/// The text of a settings file. One that does not exist says nothing.
fn read(file: &Path) -> io::Result<String> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(invalid(file, "this is not UTF-8 text. Save it as UTF-8"))
        }
        text => text.context(format_args!("cannot read {}", file.display())),
    }
}

fn read_toml<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    toml::from_str(&read(file)?).map_err(|error| invalid(file, error.to_string().trim_end()))
}

fn invalid(file: &Path, why: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("{}: {why}", file.display()),
    )
}
