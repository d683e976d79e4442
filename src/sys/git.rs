//! What git says about a folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A work tree, and the repository that it belongs to. They differ for a linked worktree.
#[derive(Debug, PartialEq, Eq)]
pub struct Checkout {
    pub top: PathBuf,
    pub repository: PathBuf,
}

/// `None` for a plain folder, and where there is no git.
pub fn checkout(directory: &Path) -> Option<Checkout> {
    let output = Command::new("git")
        .args(["rev-parse", "--path-format=absolute"])
        .args(["--show-toplevel", "--git-dir", "--git-common-dir"])
        .current_dir(directory)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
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
