//! Copying the ignored files that the person's `.worktreeinclude` names into a new worktree.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::located::LocatedWorktree;
use super::signals::SignalGuard;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::model::text::count;
use crate::sys::Context;
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;

pub const LIST: &str = ".worktreeinclude";
/// The file in a worktree's git directory that holds its [`Copies`].
const RECORD: &str = "stib-copies.json";

/// The files that were copied into a worktree, each with the hash that it had.
#[derive(Default)]
pub struct Copies(BTreeMap<String, String>);

impl Copies {
    pub fn of(git_dir: &GitDir) -> Self {
        Self(git_dir.read_record(RECORD))
    }

    /// Whether the file is still as it was copied, and the person still has some version of it.
    pub fn has(&self, worktree: &LocatedWorktree, inner: &Path) -> bool {
        let file = worktree.path.join(inner);
        self.0.get(&*inner.to_string_lossy()).is_some_and(|copied| {
            (worktree.other_checkouts.iter()).any(|top| top.join(inner).is_file())
                && file.is_file()
                && hash(&file).is_ok_and(|now| now == *copied)
        })
    }
}

pub fn copy(
    (source, from): (&GitDir, &Path),
    (git_dir, top): (&GitDir, &Path),
    signals: &SignalGuard,
) -> io::Result<()> {
    if !from.join(LIST).is_file() {
        return Ok(());
    }
    let source = Files::open(source, Some(from))?;
    let mut named = source.ignored_among(&source.untracked_matching(LIST)?)?;
    named.retain(|inner| is_free(top, inner));
    // A copy that the worktree does not ignore would be committed with the card's work.
    let ignored = Files::open(git_dir, Some(top))?.ignored_among(&named)?;
    let is_ignored: HashSet<_> = ignored.iter().collect();
    if let Some(one) = named.iter().find(|inner| !is_ignored.contains(inner)) {
        note(&format!(
            "{LIST} names {} that the worktree's own rules do not ignore, such as {}. Commit a rule in \
             .gitignore to have them copied",
            count(named.len() - ignored.len(), "file"),
            path(one)
        ));
    }
    let mut copies = BTreeMap::new();
    for inner in &ignored {
        signals.check()?;
        let copied = copy_one(from, inner, &top.join(inner));
        let hash = copied.context(format_args!("cannot copy {}", path(inner)))?;
        copies.extend(hash.map(|hash| (inner.to_string_lossy(), hash)));
    }
    git_dir.write_record(RECORD, &copies)
}

/// Whether nothing is at `inner`, and the way there leads through no link, file or submodule.
fn is_free(top: &Path, inner: &Path) -> bool {
    let mut folders = inner
        .ancestors()
        .skip(1)
        .filter(|folder| *folder != Path::new(""));
    let is_plain = |folder: PathBuf| {
        (folder.symlink_metadata()).map_or(true, |found| {
            found.is_dir() && !folder.join(".git").exists()
        })
    };
    top.join(inner).symlink_metadata().is_err() && folders.all(|folder| is_plain(top.join(folder)))
}

/// Copies a file or a symbolic link, and returns a file's hash. A nested repository is left out.
fn copy_one(from: &Path, inner: &Path, copy: &Path) -> io::Result<Option<String>> {
    let original = from.join(inner);
    let kind = original.symlink_metadata()?.file_type();
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    if kind.is_symlink() {
        // A relative link out of the checkout would lead nowhere from the worktree.
        let outside = original
            .canonicalize()
            .ok()
            .filter(|target| !target.starts_with(from));
        symlink(outside.map_or_else(|| original.read_link(), Ok)?, copy)?;
    } else if kind.is_file() {
        fs::copy(original, copy)?;
        return hash(copy).map(Some);
    }
    Ok(None)
}

fn hash(file: &Path) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::new(File::open(file)?), Sha256::new());
    while let length @ 1.. = reader.fill_buf()?.len() {
        hasher.update(reader.buffer());
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}
