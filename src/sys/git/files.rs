//! Compares and writes a checkout's files, without its repository's settings.
//!
//! Those settings can name filters, which git runs on files and has no switch for. So git gets a
//! scratch git directory, with the real objects and index and only the settings that run nothing.
//! The person's global settings still hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::layout::GitDir;
use super::{Git, Setting, items, listing_of, path_of, value_of};
use crate::sys::{Context, paths};

const SETTINGS: &str = concat!(
    r"^(core\.(autocrlf|eol|excludesfile|filemode|symlinks|sparsecheckout|sparsecheckoutcone",
    r"|sharedrepository)|extensions\.objectformat|filter\..*)$"
);
const FILTER_COMMANDS: &str = r"^filter\.[^=]*\.(clean|smudge|process)$";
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
const ATTRIBUTES: &str = "info/attributes";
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
    pub(super) git: Git,
    scratch: TempDir,
    pub(super) git_dir: GitDir,
    /// The names of the filters that any settings define.
    filters: BTreeSet<String>,
}

impl Files {
    /// Opens a checkout. Without a `top`, only the index can be read.
    pub fn open(git_dir: &GitDir, top: Option<&Path>) -> io::Result<Self> {
        Self::open_with(git_dir, top, &Self::settings(git_dir)?)
    }

    /// The settings for [`Self::open_with`]. Of a filter's, only the person's own commands keep a value.
    pub fn settings(git_dir: &GitDir) -> io::Result<Vec<Setting>> {
        let git = Git::of(&git_dir.own);
        let mut settings = git.settings(None, SETTINGS)?;
        let of_filters = settings
            .iter_mut()
            .filter(|(key, _)| key.starts_with("filter."));
        of_filters.for_each(|(_, value)| value.clear());
        if filter_names(&settings).iter().any(|name| name != LFS) {
            // Git starts a filter among the agent's files, from which one such as `python -m` loads code.
            let commands = git.personal_settings(FILTER_COMMANDS)?.into_iter();
            let moved = commands
                .filter(|(key, command)| !key.starts_with("filter.lfs.") && !command.is_empty())
                .map(|(key, command)| (key, format!("cd /; {command}")));
            settings.extend(moved);
        }
        Ok(settings)
    }

    /// As [`Self::open`], for a caller that opens many checkouts with the same settings.
    pub fn open_with(
        git_dir: &GitDir,
        top: Option<&Path>,
        settings: &[Setting],
    ) -> io::Result<Self> {
        let is_sha256 = settings.contains(&("extensions.objectformat".into(), "sha256".into()));
        let scratch =
            scratch_git_dir(git_dir, is_sha256).context("cannot make a scratch folder")?;
        let mut git = Git::at(scratch.path(), top.unwrap_or(scratch.path()))
            .with_variable("GIT_INDEX_FILE", git_dir.own.join("index"))
            .with_variable("GIT_OBJECT_DIRECTORY", git_dir.common.join("objects"))
            .with_variable("GIT_OPTIONAL_LOCKS", "0")
            .with_setting("lfs.storage", git_dir.common.join("lfs"));
        let own = settings.iter().filter(|(key, value)| {
            key.starts_with("core.") || (key.starts_with("filter.") && !value.is_empty())
        });
        for (key, value) in own
            .map(|(key, value)| (&**key, &**value))
            .chain(FIXED_SETTINGS)
        {
            git = git.with_setting(key, value);
        }
        Ok(Self {
            git,
            scratch,
            git_dir: git_dir.clone(),
            filters: filter_names(settings),
        })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    pub(super) fn in_scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Makes a filter's failure an error. Git would use the file unfiltered, and a filter with a
    /// relative path fails only because it is started in another folder.
    pub fn with_required_filters(mut self) -> io::Result<Self> {
        let commands = self.git.settings(None, FILTER_COMMANDS)?;
        for name in filter_names(&commands).iter().filter(|name| *name != LFS) {
            self.git = self
                .git
                .with_setting(&format!("filter.{name}.required"), "true");
            // A required filter needs a command for each direction.
            for key in ["clean", "smudge"].map(|way| format!("filter.{name}.{way}")) {
                if value_of(&commands, &key).is_none_or(str::is_empty) {
                    self.git = self.git.with_setting(&key, "cat");
                }
            }
        }
        Ok(self)
    }

    pub fn with_time_limit(mut self, limit: Option<Duration>) -> Self {
        self.git.time_limit = limit;
        self
    }

    /// Makes git write new objects to the scratch folder, so that the repository gains none.
    pub fn with_scratch_objects(mut self) -> io::Result<Self> {
        fs::create_dir_all(self.in_scratch("objects/info"))?;
        // The list of alternates cannot hold every path, so it names a link.
        symlink(
            self.git_dir.common.join("objects"),
            self.in_scratch("stored"),
        )?;
        fs::write(self.in_scratch("objects/info/alternates"), "../stored\n")?;
        self.git = (self.git.clone())
            .with_variable("GIT_OBJECT_DIRECTORY", self.in_scratch("objects"))
            .with_setting("lfs.storage", self.in_scratch("lfs"));
        Ok(self)
    }

    /// Makes git use the objects of `other`, which has [`Self::with_scratch_objects`].
    pub fn with_objects_of(mut self, other: &Self) -> Self {
        self.git = (self.git).with_variable("GIT_OBJECT_DIRECTORY", other.in_scratch("objects"));
        self
    }

    /// Unsets the attributes `diff` and `merge` for all files. With those, a card could hide a
    /// file's changes from its diff, or make work look merged that is not.
    pub fn with_plain_comparison(mut self) -> io::Result<Self> {
        self.git = self.git.with_setting("merge.default", "text");
        let file = self.in_scratch(ATTRIBUTES);
        // Opening a named pipe would block.
        let own = file.is_file().then(|| fs::read(&file)).transpose()?;
        fs::remove_file(&file)?;
        fs::write(
            file,
            [&own.unwrap_or_default()[..], b"\n* !diff !merge\n"].concat(),
        )?;
        Ok(self)
    }

    /// Leaves out the repository's `info/attributes`, so that only the checkout's own count.
    pub fn without_info_attributes(self) -> io::Result<Self> {
        fs::remove_file(self.in_scratch(ATTRIBUTES))?;
        Ok(self)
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

    /// The untracked files that the patterns in the file `list` match.
    pub fn untracked_matching(&self, list: &str) -> io::Result<Vec<PathBuf>> {
        let arguments = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from",
            list,
        ];
        Ok(items(&self.git.feed(&arguments, &[])?)
            .map(path_of)
            .collect())
    }

    /// The paths among `paths` that are not tracked, and that a rule ignores.
    pub fn ignored_among(&self, paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
        // Git would read a leading colon as the start of a pattern's options.
        let listing = listing_of(paths.iter().map(|path| Path::new(".").join(path)));
        let output = self
            .git
            .output(&["check-ignore", "-z", "--stdin"], &listing)?;
        match output.status.code() {
            Some(0 | 1) => Ok(items(&output.stdout)
                .map(|path| path_of(path.strip_prefix(b"./").unwrap_or(path)))
                .collect()),
            _ => Err(super::error_of(&output)),
        }
    }

    /// As [`Self::filtered`], but only for the filters that are not run, since the repository alone
    /// defines them.
    pub fn unfiltered(&self, paths: &[&Path]) -> io::Result<BTreeMap<PathBuf, String>> {
        let mut found = self.filtered(paths.iter().copied())?;
        if !found.is_empty() {
            let running = filter_names(&self.git.settings(None, r"^filter\.")?);
            found.retain(|_, name| !running.contains(name));
        }
        Ok(found)
    }

    /// The paths among `paths` that go through a filter, each with the filter's name.
    pub fn filtered<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
    ) -> io::Result<BTreeMap<PathBuf, String>> {
        if self.filters.is_empty() {
            return Ok(BTreeMap::new());
        }
        let arguments = ["check-attr", "-z", "--stdin", "filter"];
        let answer = self.git.feed(&arguments, &listing_of(paths))?;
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
            .with_variable("GIT_INDEX_FILE", self.in_scratch("index"))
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

fn filter_names(settings: &[Setting]) -> BTreeSet<String> {
    let keys = settings
        .iter()
        .filter_map(|(key, _)| key.strip_prefix("filter."));
    keys.filter_map(|key| Some(key.rsplit_once('.')?.0.into()))
        .collect()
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
        (&real.common, ATTRIBUTES),
        (&real.common, "shallow"),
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
