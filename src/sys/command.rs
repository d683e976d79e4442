//! Commands that inherit neither this process's variables nor its process group.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::model::environment::Environment;

/// The command gets a process group of its own, so that `kill 0` in it does not reach this process.
pub fn isolated(program: &str, variables: &Environment, directory: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(variables)
        .env("PWD", directory)
        .current_dir(directory)
        .process_group(0);
    command
}
