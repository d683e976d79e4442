//! The variables that an agent or a monitor's command starts with.

use std::io;
use std::path::Path;
use std::process::Command;

use crate::api::workers::Pass;
use crate::api::{SOCKET_VARIABLE, WORKER_VARIABLE};
use crate::config::env_file::EnvFile;
use crate::model::environment::Environment;
use crate::sys::{self, paths};

/// The owner's basic variables, then the `carried` ones, then the private env file's, then Stib's.
pub fn variables(carried: &Environment, pass: &Pass) -> io::Result<Environment> {
    let mut variables: Environment = sys::variables().chain(carried.clone()).collect();
    let folder = paths::config_folder(&|name| variables.get(name).cloned());
    variables.extend(EnvFile::load(&folder)?.variables());
    variables.retain(|name, _| !name.starts_with("STIB_"));
    variables.insert(SOCKET_VARIABLE.into(), pass.socket.to_string_lossy().into());
    variables.insert(WORKER_VARIABLE.into(), pass.worker.to_string());

    // So that `stib` is found, wherever it is installed.
    let path = variables.entry("PATH".into()).or_default();
    if let (None, Ok(stib)) = (paths::find_program("stib", path), paths::sibling("stib")) {
        *path += &format!(":{}", stib.parent().unwrap_or(&stib).display());
    }
    Ok(variables)
}

/// A command in a process group of its own, so that `kill 0` in it does not reach the worker.
pub fn command(program: &str, variables: &Environment, directory: &Path) -> Command {
    use std::os::unix::process::CommandExt;
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(variables)
        .env("PWD", directory)
        .current_dir(directory)
        .process_group(0);
    command
}
