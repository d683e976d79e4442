//! Running systemd's own programs.

use std::io;
use std::process::Command;

use crate::sys::Context;

pub fn systemctl(arguments: &[&str]) -> io::Result<String> {
    run(Command::new("systemctl").args(arguments))
}

pub fn user_systemctl(arguments: &[&str]) -> io::Result<String> {
    systemctl(&[&["--user"], arguments].concat())
}

/// Returns what `command` prints. If it fails, the error has its words and its own message.
pub fn run(command: &mut Command) -> io::Result<String> {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words = Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ");
    let output = (command.output()).context(format_args!("cannot run `{words}`"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let why = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!(
        "`{words}` failed: {}",
        why.trim()
    )))
}
