//! The service's settings, and a person's.

pub mod credentials;
pub mod env_file;
pub mod latest_login;
pub mod notifications;
pub mod person;
pub mod resources;
pub mod saved_environment;
pub mod service;
pub mod spending;
pub mod variables;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::sys::{self, Context, accounts};

/// Reads a settings file. A missing file counts as empty.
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

/// Replaces a file atomically and durably. Only its owner can read the new file.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("/"));
        sys::create_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().context(format_args!("cannot write {}", path.display()))
}

/// Whether another person owns `path`, or the nearest folder above it that exists. `sudo` and `su`
/// can leave that person's HOME set, and they could not use files that Stib made there.
pub fn belongs_to_another_user(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|above| above.metadata().ok());
    nearest.is_some_and(|found| ![0, accounts::current().0].contains(&found.uid()))
}

fn invalid(file: &Path, why: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("{}: {why}", file.display()),
    )
}
