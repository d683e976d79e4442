//! Finds the repository that a folder is in.

use std::path::{Path, PathBuf};

use super::layout::GitDir;
use super::{Git, path_of};
use crate::sys::variable;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkout {
    pub git_dir: GitDir,
    /// The work tree that the folder is in. `None` in a bare repository or a git directory.
    pub top: Option<PathBuf>,
    /// The folder that stands for the whole repository: its main checkout, the folder that holds a
    /// bare repository behind a `.git` file, or else its git directory.
    pub home: PathBuf,
}

impl Checkout {
    /// The checkout that holds `directory`. `None` for a plain folder, and where git is not
    /// installed. A card works in the folder without the caller's `GIT_DIR`, so that variable
    /// counts only for a folder that is no checkout by itself.
    pub fn around(directory: &Path) -> Option<Self> {
        let found = ask(&Git::within(directory), directory);
        let is_deeper = |named: &Self| match &found {
            Some((_, top)) => variable("GIT_WORK_TREE").is_some() && named.top > *top,
            None => true,
        };
        let named = Self::named_by_variables(directory).filter(is_deeper);
        named.or_else(|| found.map(|(git_dir, top)| Self::new(git_dir, top)))
    }

    /// As [`Self::around`], but also in a worktree that was moved together with its repository.
    pub fn around_moved(directory: &Path) -> Option<Self> {
        Self::around(directory).or_else(|| {
            let found =
                |top: &Path| Some(Self::new(GitDir::of_moved_checkout(top)?, Some(top.into())));
            directory.ancestors().find_map(found)
        })
    }

    fn new(git_dir: GitDir, top: Option<PathBuf>) -> Self {
        let main = top.clone().filter(|_| !git_dir.is_linked());
        let home = main.or_else(|| git_dir.main_folder());
        Self {
            home: home.unwrap_or_else(|| git_dir.common.clone()),
            git_dir,
            top,
        }
    }

    fn named_by_variables(directory: &Path) -> Option<Self> {
        let absolute = |name| std::path::absolute(variable(name)?).ok();
        let mut git = Git::within(directory).with_variable("GIT_DIR", absolute("GIT_DIR")?);
        let work_tree = absolute("GIT_WORK_TREE");
        if let Some(top) = &work_tree {
            git = git.with_variable("GIT_WORK_TREE", top);
        } else if std::env::current_dir().ok()? != directory {
            // Git would take any folder for the work tree, also one that was only named.
            return None;
        }
        let (git_dir, top) = ask(&git, directory)?;
        let main = git_dir.main_folder();
        let named = Self::new(git_dir, Some(top?));
        Some(Self {
            home: main.unwrap_or(named.home),
            ..named
        })
    }

    pub fn git(&self) -> Git {
        let own = &self.git_dir.own;
        Git::at(own, self.top.as_ref().unwrap_or(own))
    }
}

/// Asks git for the git directory and the work tree's top. The one path that git prints comes last,
/// since it may hold a line break.
fn ask(git: &Git, directory: &Path) -> Option<(GitDir, Option<PathBuf>)> {
    let open = |line: &[u8]| GitDir::open(&path_of(line.strip_suffix(b"\n")?));
    let question = [
        "rev-parse",
        "--is-inside-work-tree",
        "--show-cdup",
        "--absolute-git-dir",
    ];
    let answer = git.feed(&question, &[]).ok()?;
    let mut lines = answer.splitn(3, |byte| *byte == b'\n');
    if lines.next()? != b"true" {
        let answer = git.feed(&["rev-parse", "--absolute-git-dir"], &[]).ok()?;
        return Some((open(&answer)?, None));
    }
    let top = directory.join(path_of(lines.next()?)).canonicalize().ok()?;
    Some((open(lines.next()?)?, Some(top)))
}
