//! Compares and writes a checkout's files, without its repository's settings.
//!
//! Those settings can name filters, which git runs on files and has no switch for. So git gets a
//! scratch git directory, with the real objects and index and only the settings that run nothing.
//! The person's global settings still hold.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::layout::GitDir;
use super::{Git, path_of};
use crate::sys::{Context, paths};

const SETTINGS: &str = concat!(
    r"^(core\.(autocrlf|eol|excludesfile|filemode|symlinks|sparsecheckout|sparsecheckoutcone)",
    r"|extensions\.objectformat|filter\..*)$"
);
/// Overrides of the person's own settings, which must not make git overlook a change, or keep state
/// in the scratch folder.
const FIXED_SETTINGS: [(&str, &str); 6] = [
    ("core.checkStat", "default"),
    ("core.trustctime", "true"),
    ("core.ignoreStat", "false"),
    ("core.splitIndex", "false"),
    ("submodule.recurse", "false"),
    // Git LFS knows no remote here, so it leaves a pointer where the object is not stored yet.
    ("lfs.skipDownloadErrors", "true"),
];
/// The filter of Git LFS, which stores the whole of each file.
pub const LFS: &str = "lfs";
const SUBMODULE_MODE: &str = "160000";

/// A path in the index.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    mode: String,
    pub object: String,
    /// Marked `assume-unchanged` or `skip-worktree`, so git does not look at the file.
    pub is_unwatched: bool,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }

    /// Reads `TAG MODE OBJECT STAGE<tab>PATH`.
    fn parse(line: &[u8]) -> Option<Self> {
        let (fields, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        Some(Self {
            is_unwatched: !["H", "M"].contains(&fields.next()?),
            mode: fields.next()?.into(),
            object: fields.next()?.into(),
            path: path_of(&path[1..]),
        })
    }
}

/// The paths in a checkout's index.
pub fn entries(git: &Git) -> io::Result<Vec<Entry>> {
    let listing = git.feed(&["ls-files", "-z", "-v", "--stage"], &[])?;
    let entries: Option<_> = items(&listing).map(Entry::parse).collect();
    entries.ok_or_else(|| io::Error::other("git's list of files is unreadable"))
}

pub struct Files {
    git: Git,
    scratch: TempDir,
    /// The names of the filters that any settings define.
    filters: BTreeSet<String>,
}

impl Files {
    /// Opens a checkout. Without a `top`, only the index can be read.
    pub fn open(git_dir: &GitDir, top: Option<&Path>) -> io::Result<Self> {
        let settings = Git::of(&git_dir.own).settings(None, SETTINGS)?;
        let is_sha256 = settings.contains(&("extensions.objectformat".into(), "sha256".into()));
        let scratch =
            scratch_git_dir(git_dir, is_sha256).context("cannot make a scratch folder")?;
        let mut git = Git::at(scratch.path(), top.unwrap_or(scratch.path()))
            .with_variable("GIT_INDEX_FILE", git_dir.own.join("index"))
            .with_variable("GIT_OBJECT_DIRECTORY", git_dir.common.join("objects"))
            .with_setting("lfs.storage", git_dir.common.join("lfs"));
        let own = settings.iter().filter(|(key, _)| key.starts_with("core."));
        for (key, value) in own
            .map(|(key, value)| (&**key, &**value))
            .chain(FIXED_SETTINGS)
        {
            git = git.with_setting(key, value);
        }
        let filters = settings
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("filter.")?.rsplit_once('.'));
        Ok(Self {
            git,
            scratch,
            filters: filters.map(|(name, _)| name.into()).collect(),
        })
    }

    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        entries(&self.git)
    }

    /// The paths at which the index differs from `commit`.
    pub fn staged(&self, commit: &str) -> io::Result<Vec<PathBuf>> {
        let options = "diff-index --cached --name-only -z --ignore-submodules=none";
        let arguments: Vec<_> = options.split(' ').chain([commit, "--"]).collect();
        Ok(items(&self.git.feed(&arguments, &[])?)
            .map(path_of)
            .collect())
    }

    /// The paths whose files differ from the index or are gone, except those that are
    /// [`Entry::is_unwatched`].
    pub fn changed(&self) -> io::Result<Vec<PathBuf>> {
        modified(&self.git)
    }

    /// The untracked files that no rule ignores.
    pub fn unignored(&self) -> io::Result<Vec<PathBuf>> {
        let arguments = ["ls-files", "-z", "--others", "--exclude-standard"];
        Ok(items(&self.git.feed(&arguments, &[])?)
            .map(path_of)
            .collect())
    }

    /// The paths among `entries` that go through a filter, each with the filter's name.
    pub fn filtered(&self, entries: &[Entry]) -> io::Result<HashMap<PathBuf, String>> {
        if self.filters.is_empty() {
            return Ok(HashMap::new());
        }
        let paths = entries
            .iter()
            .flat_map(|entry| [entry.path.as_os_str().as_bytes(), b"\0"]);
        let paths = paths.collect::<Vec<_>>().concat();
        let answer = self
            .git
            .feed(&["check-attr", "-z", "--stdin", "filter"], &paths)?;
        let answer: Vec<_> = answer.split(|byte| *byte == 0).collect();
        let found = answer.as_chunks().0.iter().filter_map(|[path, _, filter]| {
            let filter = self.filters.get(str::from_utf8(filter).ok()?)?;
            Some((path_of(path), filter.clone()))
        });
        Ok(found.collect())
    }

    /// The paths among `entries` whose unfiltered content differs from the index, even if git is
    /// told to skip them.
    pub fn changed_among(&self, entries: &[&Entry]) -> io::Result<Vec<PathBuf>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let mut git = (self.git.clone())
            .with_variable("GIT_INDEX_FILE", self.scratch.path().join("index"))
            .with_setting("core.sparseCheckout", "false");
        // Git would take all after a `=` in the name for the setting's value.
        for name in self
            .filters
            .iter()
            .filter(|name| *name != LFS && !name.contains('='))
        {
            for key in ["clean", "process", "required"] {
                git = git.with_setting(&format!("filter.{name}.{key}"), "");
            }
        }
        let mut listing = Vec::new();
        for entry in entries {
            listing.extend(format!("{} {}\t", entry.mode, entry.object).bytes());
            listing.extend(entry.path.as_os_str().as_bytes());
            listing.push(0);
        }
        git.feed(&["update-index", "-z", "--index-info"], &listing)?;
        modified(&git)
    }

    /// Makes the index and the files those of `commit`.
    pub fn check_out(&self, commit: &str) -> io::Result<()> {
        self.git
            .run(&["read-tree", "-u", "--reset", commit])
            .map(drop)
    }
}

fn modified(git: &Git) -> io::Result<Vec<PathBuf>> {
    let listing = git.feed(&["ls-files", "-z", "--modified"], &[])?;
    Ok(items(&listing).map(path_of).collect())
}

fn items(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    let items = listing.split(|byte| *byte == 0);
    items.filter(|item| !item.is_empty())
}

fn scratch_git_dir(real: &GitDir, is_sha256: bool) -> io::Result<TempDir> {
    // /tmp is only the fallback, since a sandboxed agent can often write to it. It is needed when
    // the disk is full, which is when people delete cards.
    let scratch = tempfile::tempdir_in(paths::data_folder()).or_else(|_| tempfile::tempdir())?;
    let at = |name| scratch.path().join(name);
    fs::create_dir(at("refs"))?;
    fs::create_dir(at("info"))?;
    fs::write(at("HEAD"), "ref: refs/heads/none\n")?;
    if is_sha256 {
        let format = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
        fs::write(at("config"), format)?;
    }
    for (folder, name) in [
        (&real.common, "info/attributes"),
        (&real.common, "info/exclude"),
        (&real.own, "info/sparse-checkout"),
    ] {
        symlink(folder.join(name), at(name))?;
    }
    for file in fs::read_dir(&real.own)? {
        let name = file?.file_name();
        if name.as_bytes().starts_with(b"sharedindex.") {
            symlink(real.own.join(&name), scratch.path().join(&name))?;
        }
    }
    Ok(scratch)
}
