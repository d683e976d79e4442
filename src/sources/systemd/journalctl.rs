//! Reading the journal through `journalctl`, with the person's own right to it.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::Deserialize;
use tokio::process::Command;

use super::unit_name::UnitName;
use crate::model::environment::Environment;
use crate::sys::{Context, command};

const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct Entry {
    #[serde(rename = "__CURSOR")]
    pub cursor: String,
    #[serde(rename = "MESSAGE")]
    message: Option<Message>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Text(String),
    /// The form of a message that has control characters, such as colour codes.
    Bytes(Vec<u8>),
}

impl Entry {
    /// The entries in some lines of `journalctl`'s output.
    pub fn all_in(lines: &[u8]) -> impl Iterator<Item = Self> {
        (lines.split(|byte| *byte == b'\n')).filter_map(|line| serde_json::from_slice(line).ok())
    }

    pub fn message(&self) -> &[u8] {
        match &self.message {
            Some(Message::Text(text)) => text.as_bytes(),
            Some(Message::Bytes(bytes)) => bytes,
            None => &[],
        }
    }
}

/// The option that selects a unit's entries.
pub fn unit_option(unit: &UnitName) -> String {
    let option = if unit.is_users {
        "--user-unit"
    } else {
        "--unit"
    };
    format!("{option}={}", unit.name)
}

/// A `journalctl` that prints one [`Entry`] on each line.
pub fn journalctl(variables: &Environment) -> Command {
    let mut journalctl = Command::from(command::isolated("journalctl", variables, Path::new("/")));
    journalctl
        .args([
            "--quiet",
            "--all",
            "--output=json",
            "--output-fields=MESSAGE",
        ])
        .env("SYSTEMD_COLORS", "0")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    journalctl
}

/// The last `count` entries that the option `selects`, of those that the person may read.
pub async fn last_entries(
    selects: Option<&str>,
    count: usize,
    variables: &Environment,
) -> io::Result<Vec<Entry>> {
    let mut query = journalctl(variables);
    query.arg(format!("--lines={count}")).args(selects);
    let output = tokio::time::timeout(QUERY_TIMEOUT, query.output()).await;
    let output = output
        .unwrap_or_else(|late| Err(late.into()))
        .context("cannot run journalctl")?;
    Ok(Entry::all_in(&output.stdout).collect())
}
