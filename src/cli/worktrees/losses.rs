//! Finding the losses: the work that removing a worktree would destroy, and that exists nowhere
//! else. Anything that cannot be checked counts as a loss.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::included::Copies;
use super::located::LocatedWorktree;
use super::{commits, unsaved_files};
use crate::cli::render::layout::{lines, path};
use crate::model::text::{count, shorten};
use crate::sys::Context;
use crate::sys::git::layout::{GitDir, link_target};

const MAX_LISTED: usize = 30;
const REASON_CHARS: usize = 300;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Loss {
    pub kind: Kind,
    /// The path from the worktree's top. Empty for the worktree itself.
    pub path: PathBuf,
}

/// The kinds of loss, in the order in which they are listed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Unknown(String),
    Locked,
    InProgress(&'static str),
    /// Commits that exist only here: the name of their tip, and its id.
    Commits(String, String),
    Stash,
    Ref(String),
    Repository,
    /// A worktree elsewhere, whose repository is this submodule's.
    Worktree(PathBuf),
    Changed,
    Untracked,
    /// How many files the folder has that are not in git, and one of them.
    UntrackedFiles(usize, PathBuf),
    Deleted,
}

impl Loss {
    /// Whether this is only a file that is not committed as it is.
    pub fn is_uncommitted(&self) -> bool {
        matches!(
            self.kind,
            Kind::Changed | Kind::Untracked | Kind::UntrackedFiles(..) | Kind::Deleted
        )
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match &self.kind {
            Kind::Unknown(why) => format!("cannot be checked: {}", shorten(why, REASON_CHARS)),
            Kind::Locked => "locked with `git worktree lock`".into(),
            Kind::InProgress(operation) => format!("{operation} is under way"),
            Kind::Commits(name, id) => {
                let id = id.get(..10).unwrap_or(id);
                format!(
                    "commits that exist only here, up to {id} ({})",
                    shorten(name, REASON_CHARS)
                )
            }
            Kind::Stash => "stashed changes".into(),
            Kind::Ref(name) => format!("its own ref {}", shorten(name, REASON_CHARS)),
            Kind::Repository => "another repository or worktree".into(),
            Kind::Worktree(top) => format!("the repository of the worktree {}", path(top)),
            Kind::Changed => "uncommitted changes".into(),
            Kind::Untracked => "not in git".into(),
            Kind::UntrackedFiles(number, one) => {
                format!(
                    "{} not in git, such as {}",
                    count(*number, "file"),
                    path(one)
                )
            }
            Kind::Deleted => "an uncommitted deletion".into(),
        };
        match self.path.as_os_str().is_empty() {
            true => write!(f, "the worktree: {what}"),
            false => write!(f, "{}: {what}", path(&self.path)),
        }
    }
}

/// One loss on each line, indented.
pub fn list(losses: &[impl fmt::Display]) -> String {
    let shown = losses
        .iter()
        .take(MAX_LISTED)
        .map(|loss| format!("  {loss}"));
    let more = losses.len().saturating_sub(MAX_LISTED);
    let more = (more > 0).then(|| format!("  and {more} more"));
    lines(shown.chain(more))
}

pub fn list_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    list(&Vec::from_iter(
        paths.into_iter().map(|one| path(one.as_ref())),
    ))
}

impl LocatedWorktree {
    pub fn losses(&self) -> Vec<Loss> {
        let mut search = Search {
            worktree: self,
            copies: self.git_dir.as_ref().map(Copies::of).unwrap_or_default(),
            found: BTreeSet::new(),
            searched: BTreeSet::new(),
        };
        search.attempt(Path::new(""), Search::in_worktree);
        search.found.into_iter().collect()
    }
}

pub(super) struct Search<'a> {
    pub worktree: &'a LocatedWorktree,
    pub copies: Copies,
    found: BTreeSet<Loss>,
    /// The git directories of the submodules that have been searched.
    searched: BTreeSet<PathBuf>,
}

impl Search<'_> {
    pub fn add(&mut self, path: &Path, kind: Kind) {
        let path = path.into();
        self.found.insert(Loss { kind, path });
    }

    /// Searches one part. If that fails, the part counts as a loss, and the search goes on.
    pub fn attempt(&mut self, path: &Path, part: impl FnOnce(&mut Self) -> io::Result<()>) {
        if let Err(error) = part(self) {
            self.add(path, Kind::Unknown(error.to_string()));
        }
    }

    fn in_worktree(&mut self) -> io::Result<()> {
        let (worktree, root) = (self.worktree, Path::new(""));
        let Some(git_dir) = &worktree.git_dir else {
            if !worktree.exists() || fs::read_dir(&worktree.path)?.next().is_none() {
                return Ok(());
            }
            return Err(io::Error::other(
                "git has no record of it. If the repository has moved, run `stib projects set --path` first",
            ));
        };
        if GitDir::of_checkout(&worktree.path).is_some_and(|found| found != *git_dir)
            || worktree.path.join(".git").is_dir()
        {
            self.add(Path::new(".git"), Kind::Repository);
        }
        for kind in commits::worktree_losses(git_dir)? {
            self.add(root, kind);
        }
        self.attempt(root, |search| unsaved_files::search(search, git_dir, root));
        self.in_modules(&git_dir.own.join("modules"), root)
    }

    /// Searches a submodule that is checked out at `inner`.
    pub fn in_submodule(&mut self, inner: &Path) -> io::Result<()> {
        let top = self.worktree.path.join(inner);
        let git_dir = GitDir::of_checkout(&top).ok_or_else(|| match link_target(&top) {
            Some(target) => {
                io::Error::other(format!("its git directory {} is gone", path(&target)))
            }
            None => io::Error::other("its .git is no git directory"),
        })?;
        if git_dir.is_linked() {
            self.add(inner, Kind::Repository);
            return Ok(());
        }
        self.in_repository(&git_dir, inner)
    }

    fn in_repository(&mut self, git_dir: &GitDir, inner: &Path) -> io::Result<()> {
        self.searched.insert(git_dir.own.clone());
        for kind in commits::submodule_losses(git_dir, &self.other_clones(git_dir, inner))? {
            self.add(inner, kind);
        }
        self.attempt(inner, |search| {
            unsaved_files::search(search, git_dir, inner)
        });
        self.in_modules(&git_dir.own.join("modules"), inner)
    }

    /// Searches the git directories that git keeps for submodules that are no longer checked out.
    fn in_modules(&mut self, folder: &Path, inner: &Path) -> io::Result<()> {
        if !folder.try_exists()? {
            return Ok(());
        }
        for entry in fs::read_dir(folder).context(folder.display())? {
            let entry = entry?;
            let inner = inner.join(entry.file_name());
            match GitDir::open(&entry.path()) {
                Some(git_dir) if self.searched.contains(&git_dir.own) => {}
                _ if entry.file_type()?.is_symlink() => {}
                Some(git_dir) => {
                    self.attempt(&inner, |search| search.in_repository(&git_dir, &inner))
                }
                None if entry.file_type()?.is_dir() => self.in_modules(&entry.path(), &inner)?,
                None => return Err(io::Error::other(format!("{} is damaged", path(folder)))),
            }
        }
        Ok(())
    }

    /// The same submodule's repositories in the checkouts that outlast the worktree.
    fn other_clones(&self, git_dir: &GitDir, inner: &Path) -> Vec<GitDir> {
        let LocatedWorktree {
            path,
            other_checkouts,
            ..
        } = self.worktree;
        let Some(record) = &self.worktree.git_dir else {
            return Vec::new();
        };
        let parents = other_checkouts
            .iter()
            .filter_map(|top| GitDir::of_checkout(top));
        let parents = parents
            .map(|parent| parent.own)
            .chain([record.common.clone()]);
        let name = git_dir.own.strip_prefix(&record.own).ok();
        let by_name = parents.filter_map(|parent| GitDir::open(&parent.join(name?)));
        let by_path = other_checkouts
            .iter()
            .filter_map(|top| GitDir::of_checkout(&top.join(inner)));
        let mut clones: Vec<_> = by_path.chain(by_name).collect();
        clones.retain(|clone| {
            !clone.common.starts_with(&record.own) && !clone.common.starts_with(path)
        });
        clones.dedup();
        clones
    }
}
