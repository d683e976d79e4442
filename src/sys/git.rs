//! Running git, and what it says about a folder.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Context;

/// A work tree, and the repository that it belongs to. They differ for a linked worktree.
#[derive(Debug, PartialEq, Eq)]
pub struct Checkout {
    pub top: PathBuf,
    pub repository: PathBuf,
}

/// Runs git in `directory`, and returns its stdout, or else its own words on why it failed.
pub fn run(directory: &Path, arguments: &[&str]) -> io::Result<String> {
    let mut git = Command::new("git");
    git.args(arguments)
        .current_dir(directory)
        .stdin(Stdio::null());
    let output = git
        .output()
        .context(format_args!("cannot run git in {}", directory.display()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim(),
        )),
    }
}

/// `None` for a plain folder, and where there is no git.
pub fn checkout(directory: &Path) -> Option<Checkout> {
    let question = [
        "rev-parse",
        "--path-format=absolute",
        "--show-toplevel",
        "--git-dir",
        "--git-common-dir",
    ];
    let text = run(directory, &question).ok()?;
    let mut paths = text.lines().map(|line| Path::new(line).canonicalize().ok());
    let (top, own, common) = (paths.next()??, paths.next()??, paths.next()??);
    let main_tree = common
        .parent()
        .filter(|_| own != common && common.ends_with(".git"));
    Some(Checkout {
        repository: main_tree.unwrap_or(&top).to_owned(),
        top,
    })
}
