//! The files that link a repository and its worktrees. Stib reads them directly, since git gives up
//! on a broken link, and should not be run in a folder that is only being compared.

use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Git, path_of};
use crate::sys::Context;

const LINK_BYTES: u64 = 8192;

/// A checkout's git directory, with links resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitDir {
    /// Holds the checkout's HEAD and index.
    pub own: PathBuf,
    /// Holds the objects and branches. It is the same for all worktrees of one repository.
    pub common: PathBuf,
}

impl GitDir {
    pub fn open(path: &Path) -> Option<Self> {
        path.join("HEAD").symlink_metadata().ok()?;
        let own = path.canonicalize().ok()?;
        let common = match read_path(&own.join("commondir"), "") {
            Some(common) => common.canonicalize().ok()?,
            None => own.clone(),
        };
        let is_whole = common.join("objects").is_dir() && common.join("refs").is_dir();
        is_whole.then_some(Self { own, common })
    }

    /// The git directory that `top/.git` is, or names.
    pub fn of_checkout(top: &Path) -> Option<Self> {
        Self::open(&link_target(top).unwrap_or_else(|| top.join(".git")))
    }

    /// The git directory of a checkout, or the folder itself if it is a git directory.
    pub fn of_folder(folder: &Path) -> Option<Self> {
        Self::of_checkout(folder).or_else(|| Self::open(folder))
    }

    /// The git directory of a linked worktree whose link broke when it was moved together with its
    /// repository.
    pub fn of_moved_checkout(top: &Path) -> Option<Self> {
        let target = link_target(top).filter(|target| !target.exists())?;
        let parts: Vec<_> = target.components().skip(1).collect();
        // The shortest ending that can name a worktree's git directory is `worktrees/NAME`.
        let endings = (0..parts.len().saturating_sub(1)).map(|at| PathBuf::from_iter(&parts[at..]));
        let places = endings.flat_map(|end| top.ancestors().map(move |above| above.join(&end)));
        places
            .filter_map(|place| Self::open(&place))
            .find(|found| found.recorded_top().is_some_and(|old| !old.exists()))
    }

    pub fn is_linked(&self) -> bool {
        self.own != self.common
    }

    /// The full name of the branch that is checked out. `None` for a detached HEAD.
    pub fn branch(&self) -> Option<String> {
        let head = read_start(&self.own.join("HEAD"))?;
        match str::from_utf8(&head)
            .ok()?
            .strip_prefix("ref: ")?
            .trim_end()
        {
            // A repository whose refs are in a reftable has this in the file.
            "refs/heads/.invalid" => Git::of(&self.own).run(&["symbolic-ref", "HEAD"]).ok(),
            name => Some(name.into()),
        }
        .filter(|name| name.starts_with("refs/heads/"))
    }

    /// Where git believes this linked worktree to be.
    pub fn recorded_top(&self) -> Option<PathBuf> {
        Some(read_path(&self.own.join("gitdir"), "")?.parent()?.into())
    }

    /// The repository's linked worktrees, each with its recorded folder, which may be gone.
    pub fn worktrees(&self) -> Vec<(Self, PathBuf)> {
        let records = fs::read_dir(self.common.join("worktrees"));
        let mut found: Vec<_> = (records.into_iter().flatten().flatten())
            .filter_map(|record| {
                let git_dir = Self {
                    own: record.path(),
                    common: self.common.clone(),
                };
                git_dir.recorded_top().map(|top| (git_dir, top))
            })
            .collect();
        found.sort_by(|(_, one), (_, other)| one.cmp(other));
        found
    }

    /// The folder that stands for the repository, as far as its git directory tells: the one whose
    /// `.git` leads to it, or a submodule's checkout. A bare `app.git` has none, and neither has a
    /// directory made with `--separate-git-dir`.
    pub fn main_folder(&self) -> Option<PathBuf> {
        let leads_here =
            |top: &PathBuf| Self::of_checkout(top).is_some_and(|found| found.own == self.common);
        let configured = || {
            let file = self.common.join("config");
            let settings = Git::of(&self.common).settings(Some(&file), r"^core\.worktree$");
            self.common
                .join(settings.ok()?.pop()?.1)
                .canonicalize()
                .ok()
        };
        let above = self.common.parent().map(PathBuf::from);
        above.filter(leads_here).or_else(configured)
    }

    /// Reads a JSON file that Stib keeps in this git directory. A missing or spoilt one is empty.
    pub fn read_record<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        // Opening a named pipe would block.
        let file = Some(self.own.join(name)).filter(|file| file.is_file());
        let read = |file| serde_json::from_slice(&fs::read(file).ok()?).ok();
        file.and_then(read).unwrap_or_default()
    }

    pub fn write_record(&self, name: &str, record: &impl Serialize) -> io::Result<()> {
        replace(&self.own.join(name), &serde_json::to_vec(record)?)
    }

    /// Links this git directory and the checkout at `top` to each other.
    pub fn link(&self, top: &Path) -> io::Result<()> {
        let file = top.join(".git");
        write_path(&file, "gitdir: ", &self.own)?;
        if self.is_linked() {
            return write_path(&self.own.join("gitdir"), "", &file);
        }
        let arguments = ["config".as_ref(), "core.worktree".as_ref(), top];
        Git::of(&self.own).run(&arguments).map(drop)
    }
}

/// The path that `top/.git` names, if it is a file that links to a git directory.
pub fn link_target(top: &Path) -> Option<PathBuf> {
    read_path(&top.join(".git"), "gitdir: ")
}

pub fn has_broken_link(top: &Path) -> bool {
    link_target(top).is_some_and(|target| !target.exists())
}

fn read_start(file: &Path) -> Option<Vec<u8>> {
    // Opening a named pipe would block.
    file.is_file().then_some(())?;
    let mut bytes = Vec::new();
    let opened = fs::File::open(file).ok()?;
    opened.take(LINK_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_path(file: &Path, prefix: &str) -> Option<PathBuf> {
    let bytes = read_start(file)?;
    let named = bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end();
    let mut path = PathBuf::new();
    // `..` is resolved without the file system, since the path may lead nowhere.
    for part in file.parent()?.join(path_of(named)).components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            _ => path.push(part),
        }
    }
    Some(path)
}

fn write_path(file: &Path, prefix: &str, path: &Path) -> io::Result<()> {
    replace(
        file,
        &[prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat(),
    )
}

/// Replaces the file atomically, which also avoids writing through a symbolic link.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let write = || {
        let mut new = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o666))
            .tempfile_in(file.parent().unwrap_or(file))?;
        io::Write::write_all(&mut new, bytes)?;
        new.persist(file).map(drop).map_err(io::Error::from)
    };
    write().context(format_args!("cannot write {}", file.display()))
}
