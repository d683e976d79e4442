//! Finding the files of one checkout that no commit has. Stib walks the folders itself, so that no
//! ignore rule or setting hides a file.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::caches::{Disposable, disposable, is_virtualenv_part};
use super::losses::{Kind, Search};
use crate::sys::git::Git;
use crate::sys::git::files::{Entry, Files, LFS};
use crate::sys::git::layout::{GitDir, link_target};

/// A folder with more untracked files than this is listed as one loss, instead of file by file.
const MAX_NAMED_FILES: usize = 5;

/// Searches the checkout of `git_dir` at `inner`, which is the worktree or a submodule of it.
/// If it is not checked out there, only its index is left to lose.
pub fn search(search: &mut Search, git_dir: &GitDir, inner: &Path) -> io::Result<()> {
    let top = search.worktree.path.join(inner);
    let is_checked_out = match inner.as_os_str().is_empty() {
        true => search.worktree.exists(),
        false => GitDir::of_checkout(&top).as_ref() == Some(git_dir),
    };
    let files = Files::open(git_dir, Some(&*top).filter(|_| is_checked_out))?;
    let entries = files.entries()?;
    let tracked: HashMap<_, _> = entries.iter().map(|entry| (&*entry.path, entry)).collect();
    let staged = match Git::of(&git_dir.own).commit("HEAD")? {
        Some(head) => files.staged(&head)?,
        None => entries.iter().map(|entry| entry.path.clone()).collect(),
    };
    for path in staged {
        match tracked.contains_key(&*path) {
            true => search.add(&inner.join(path), Kind::Changed),
            false if is_checked_out => search.add(&inner.join(path), Kind::Deleted),
            false => {}
        }
    }
    if !is_checked_out {
        return Ok(());
    }

    let is_there = |path: &Path| top.join(path).symlink_metadata().is_ok();
    let filtered = files.filtered(tracked.keys().copied())?;
    for path in files.changed()? {
        if !is_there(&path) {
            search.add(&inner.join(path), Kind::Deleted);
        } else if !(filtered.contains_key(&path) && has_copy(search, &inner.join(&path))) {
            search.add(&inner.join(path), Kind::Changed);
        }
    }
    // Git does not check a file marked assume-unchanged or skip-worktree, and a filter may keep
    // part of a file out of its commits.
    let doubtful = entries.iter().filter(|entry| {
        entry.is_unwatched
            || filtered
                .get(&entry.path)
                .is_some_and(|filter| filter != LFS)
    });
    // A sparse checkout leaves out the files that it marks.
    let doubtful: Vec<_> = doubtful.filter(|entry| is_there(&entry.path)).collect();
    for path in files.changed_among(&doubtful)? {
        if !has_copy(search, &inner.join(&path)) {
            search.add(&inner.join(path), Kind::Changed);
        }
    }
    let walk = Walk {
        inner,
        folders: tracked
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .collect(),
        tracked,
        unignored: (files.unignored()?.iter())
            .map(|path| inner.join(path))
            .collect(),
    };
    walk.tracked_folder(search, Path::new(""))
}

struct Walk<'a> {
    inner: &'a Path,
    tracked: HashMap<&'a Path, &'a Entry>,
    /// The folders that hold tracked files, and so are not caches.
    folders: HashSet<&'a Path>,
    /// The untracked files that git does not ignore, from the worktree's top.
    unignored: HashSet<PathBuf>,
}

impl Walk<'_> {
    fn tracked_folder(&self, search: &mut Search, folder: &Path) -> io::Result<()> {
        let is_top = folder.as_os_str().is_empty();
        for entry in entries_of(search, &self.inner.join(folder))? {
            let path = folder.join(entry.file_name());
            let (inner, is_folder) = (self.inner.join(&path), entry.file_type()?.is_dir());
            match self.tracked.get(&*path) {
                _ if is_top && entry.file_name() == ".git" => {}
                Some(_) if !is_folder => {}
                Some(tracked) if tracked.is_submodule() && entry.path().join(".git").exists() => {
                    search.attempt(&inner, |search| search.in_submodule(&inner));
                }
                None if is_folder && self.folders.contains(&*path) => {
                    search.attempt(&inner, |search| self.tracked_folder(search, &path));
                }
                _ if is_repository_mark(&entry) => {
                    search.add(&self.inner.join(folder), Kind::Repository)
                }
                _ => {
                    let mut lost = Vec::new();
                    self.untracked(search, &entry, &inner, Disposable::Nothing, &mut lost);
                    match lost.first() {
                        Some(one) if lost.len() > MAX_NAMED_FILES => {
                            search.add(&inner, Kind::UntrackedFiles(lost.len(), one.clone()));
                        }
                        _ => lost
                            .iter()
                            .for_each(|file| search.add(file, Kind::Untracked)),
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds to `lost` the files at or below `entry` that would be lost. A nested repository is
    /// always a loss, even in a cache.
    fn untracked(
        &self,
        search: &mut Search,
        entry: &DirEntry,
        inner: &Path,
        above: Disposable,
        lost: &mut Vec<PathBuf>,
    ) {
        search.attempt(inner, |search| {
            let (kind, cache) = (entry.file_type()?, above.max(disposable(entry)));
            if !kind.is_dir() {
                let is_disposable = match cache {
                    Disposable::Nothing => false,
                    // A link to a cache elsewhere, which a rule such as `node_modules/` does not match.
                    Disposable::Ignored
                        if above == Disposable::Nothing && entry.path().is_dir() =>
                    {
                        true
                    }
                    Disposable::Ignored => !self.unignored.contains(inner),
                    Disposable::All => true,
                };
                // A socket or a named pipe holds nothing.
                let holds_data = kind.is_file() || kind.is_symlink();
                let is_copy =
                    || has_copy(search, inner) || search.copies.has(search.worktree, inner);
                lost.extend((holds_data && !is_disposable && !is_copy()).then(|| inner.into()));
                return Ok(());
            }
            let entries = entries_of(search, inner)?;
            let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
            if entries.iter().any(is_repository_mark)
                || ["HEAD", "objects", "refs"].into_iter().all(has)
            {
                search.add(inner, Kind::Repository);
                return Ok(());
            }
            let is_virtualenv = has("pyvenv.cfg");
            for entry in &entries {
                let name = entry.file_name();
                let cache = match is_virtualenv && is_virtualenv_part(&name) {
                    true => Disposable::All,
                    false => cache,
                };
                self.untracked(search, entry, &inner.join(name), cache, lost);
            }
            Ok(())
        });
    }
}

fn entries_of(search: &Search, inner: &Path) -> io::Result<Vec<DirEntry>> {
    let entries = fs::read_dir(search.worktree.path.join(inner))?;
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

/// Whether `entry` makes its folder a repository. The empty `.git` file that some tools leave in
/// their caches does not.
fn is_repository_mark(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let is_link = || entry.path().parent().and_then(link_target).is_some();
    [".git", ".hg", ".jj"].iter().any(|mark| name == *mark) && (entry.path().is_dir() || is_link())
}

/// Whether a checkout that outlasts the worktree has the same file at the same path.
fn has_copy(search: &Search, inner: &Path) -> bool {
    let top = &search.worktree.path;
    let own = top.join(inner);
    let is_copy = |other: PathBuf| -> io::Result<bool> {
        // A symbolic link in the other checkout may lead into this worktree.
        let is_outside = |path: &Path| {
            Ok::<_, io::Error>(!path.canonicalize()?.starts_with(top.canonicalize()?))
        };
        if own.is_symlink() {
            let is_same_link = other.read_link().ok() == Some(own.read_link()?)
                && is_outside(other.parent().unwrap_or(&other))?;
            return Ok(
                is_same_link || (own.canonicalize()? == other.canonicalize()? && is_outside(&own)?)
            );
        }
        Ok(own.is_file()
            && other.is_file()
            && is_outside(&other)?
            && have_same_bytes(&own, &other)?)
    };
    let mut other_checkouts = search.worktree.other_checkouts.iter();
    other_checkouts.any(|other| is_copy(other.join(inner)).unwrap_or(false))
}

fn have_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    if one.metadata()?.len() != other.metadata()?.len() {
        return Ok(false);
    }
    let mut one = BufReader::new(File::open(one)?);
    let mut other = BufReader::new(File::open(other)?);
    loop {
        let (left, right) = (one.fill_buf()?, other.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}
