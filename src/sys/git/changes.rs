//! What has changed in a checkout, and between two trees.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use super::files::Files;
use super::{items, listing_of, path_of};
use crate::sys::Context;

/// To see whether a submodule's files have changed, git would run in it, with its settings.
const SUBMODULES_BY_COMMIT: &str = "--ignore-submodules=dirty";
const DIFF_OPTIONS: [&str; 4] = [
    "--no-ext-diff",
    "--no-textconv",
    "--find-renames",
    SUBMODULES_BY_COMMIT,
];

/// A path at which a checkout differs from its HEAD.
#[derive(Debug)]
pub struct Change {
    pub path: PathBuf,
    pub status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// The index has all of the change.
    Staged,
    Edited,
    Deleted,
    Conflicted,
    Untracked,
    /// An untracked folder that is a repository of its own.
    Repository,
}

/// One file of a diff.
#[derive(Debug)]
pub struct FileCount {
    pub path: PathBuf,
    pub renamed_from: Option<PathBuf>,
    /// The lines added and removed. `None` for a binary file.
    pub lines: Option<(usize, usize)>,
}

/// The lines added and removed in all of `files`.
pub fn total_lines(files: &[FileCount]) -> (usize, usize) {
    let each = files.iter().filter_map(|file| file.lines);
    each.fold((0, 0), |sum, lines| (sum.0 + lines.0, sum.1 + lines.1))
}

impl Files {
    /// The uncommitted changes of a checkout whose HEAD is the commit `head`.
    pub fn status(&self, head: &str) -> io::Result<Vec<Change>> {
        // Some file systems flush a file that is truncated and written again.
        fs::remove_file(self.in_scratch("HEAD"))?;
        fs::write(self.in_scratch("HEAD"), format!("{head}\n"))?;
        let options = "status --porcelain -z --untracked-files=all --no-renames";
        let arguments: Vec<_> = options.split(' ').chain([SUBMODULES_BY_COMMIT]).collect();
        let listing = self.git.feed(&arguments, &[])?;
        let changes = items(&listing).filter_map(|item| {
            let (code, path) = item.split_at_checked(3)?;
            let status = match code {
                b"?? " if path.ends_with(b"/") => Status::Repository,
                b"?? " => Status::Untracked,
                [b'U', ..] | [_, b'U', _] | b"AA " | b"DD " => Status::Conflicted,
                [_, b'D', _] => Status::Deleted,
                [_, b' ', _] => Status::Staged,
                _ => Status::Edited,
            };
            let path = path_of(path);
            Some(Change { path, status })
        });
        Ok(changes.collect())
    }

    /// The tree of the index with `changes` added. The index itself is left as it is.
    pub fn write_tree(&self, changes: &[Change]) -> io::Result<String> {
        let (index, copy) = (self.git_dir.own.join("index"), self.in_scratch("index"));
        // Git reads a file again if it is no older than the index, so the copy needs the same time.
        let time = index.metadata().context(index.display())?.modified()?;
        fs::copy(&index, &copy)?;
        File::open(&copy)?.set_modified(time)?;
        let git = self.git.clone().with_variable("GIT_INDEX_FILE", copy);
        // `git add` would run in each submodule.
        let update = |options: &[&str], statuses: &[Status]| {
            let chosen = changes
                .iter()
                .filter(|change| statuses.contains(&change.status));
            let arguments = [&["update-index"], options, &["-z", "--stdin"]].concat();
            git.feed(&arguments, &listing_of(chosen.map(|change| &change.path)))
        };
        update(&["--force-remove"], &[Status::Deleted])?;
        update(
            &["--add", "--remove", "--replace"],
            &[Status::Edited, Status::Conflicted, Status::Untracked],
        )?;
        git.run(&["write-tree"])
    }

    /// Compares two trees, and returns what git prints with the options `format`.
    pub fn diff(&self, from: &str, to: &str, format: &[&str]) -> io::Result<Vec<u8>> {
        let arguments = [
            &["diff-tree", "-r"],
            &DIFF_OPTIONS[..],
            format,
            &[from, to, "--"],
        ];
        let git = self.git.clone().with_setting("core.quotePath", "false");
        git.feed(&arguments.concat(), &[])
    }

    /// Counts the lines that differ between two trees, or without `to`, between a tree and the
    /// tracked files.
    pub fn count(&self, from: &str, to: Option<&str>) -> io::Result<Vec<FileCount>> {
        let format = ["--numstat", "-z"];
        let listing = match to {
            Some(to) => self.diff(from, to, &format)?,
            None => {
                let arguments = [&["diff-index"], &DIFF_OPTIONS[..], &format, &[from, "--"]];
                self.git.feed(&arguments.concat(), &[])?
            }
        };
        let mut items = items(&listing);
        Ok(std::iter::from_fn(|| next_count(&mut items)).collect())
    }
}

/// Reads `ADDED<tab>REMOVED<tab>PATH`. A rename has no path there, but two in the items that follow.
fn next_count<'a>(items: &mut impl Iterator<Item = &'a [u8]>) -> Option<FileCount> {
    let mut fields = items.next()?.splitn(3, |byte| *byte == b'\t');
    let mut number = || str::from_utf8(fields.next()?).ok()?.parse().ok();
    let lines = number().zip(number());
    let (renamed_from, path) = match fields.next()? {
        b"" => (items.next().map(path_of), items.next()?),
        path => (None, path),
    };
    Some(FileCount {
        path: path_of(path),
        renamed_from,
        lines,
    })
}
