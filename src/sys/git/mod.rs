//! Runs git. An agent may have written a repository's hooks and settings, and Stib runs outside the
//! agent's sandbox, so by default git runs nothing that they name.

pub mod changes;
pub mod checkout;
pub mod files;
pub mod layout;
pub mod merging;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{Context, variable};
use crate::model::environment::{SEARCH_PATHS, absolute_folders};

/// Variables that are removed, since they would point every command at the caller's repository or
/// index.
const LOCATION_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A key, and its value.
pub type Setting = (String, String);

/// How to run git for one repository. Commands that read or write the work tree's files run filters
/// too, so they go through [`files::Files`] unless the repository is trusted.
#[derive(Debug, Clone)]
pub struct Git {
    directory: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    settings: Vec<OsString>,
    is_trusted: bool,
    /// Git is killed after this long.
    time_limit: Option<Duration>,
}

impl Git {
    /// Git looks for the repository by itself, from `directory` upwards.
    pub fn within(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            variables: Vec::new(),
            settings: Vec::new(),
            is_trusted: false,
            time_limit: None,
        }
    }

    /// Git uses this git directory and work tree, whatever a `.git` file or `core.worktree` says.
    pub fn at(git_dir: &Path, top: &Path) -> Self {
        Self::within(top)
            .with_variable("GIT_DIR", git_dir)
            .with_variable("GIT_WORK_TREE", top)
    }

    /// Git uses this git directory alone, for commands on refs, objects and settings, which need no
    /// work tree.
    pub fn of(git_dir: &Path) -> Self {
        Self::at(git_dir, git_dir)
    }

    /// Lets git run the repository's hooks and reach its remotes.
    pub fn trusted_if(self, is_trusted: bool) -> Self {
        Self { is_trusted, ..self }
    }

    pub fn with_variable(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    fn with_setting(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{key}="));
        setting.push(value);
        self.settings.push(setting);
        self
    }

    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut git = Command::new("git");
        for name in LOCATION_VARIABLES {
            git.env_remove(name);
        }
        if !self.is_trusted {
            git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="])
                // No fetching: a partial clone would fetch missing objects with a program that its
                // settings name.
                .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")])
                // `refs/replace` and `info/grafts` would make git see other commits than there are.
                .env("GIT_NO_REPLACE_OBJECTS", "1")
                .env("GIT_GRAFT_FILE", "/dev/null/none");
            // Git runs in an agent's folder, where a relative entry of PATH could find another git.
            for (name, list) in SEARCH_PATHS.map(|name| (name, variable(name))) {
                match list.as_deref().map(absolute_folders) {
                    Some(None) => git.env_remove(name),
                    Some(Some(absolute)) if Some(&absolute) != list.as_ref() => {
                        git.env(name, absolute)
                    }
                    _ => continue,
                };
            }
        }
        for setting in &self.settings {
            git.arg("-c").arg(setting);
        }
        git.args(arguments)
            .envs(self.variables.iter().cloned())
            .current_dir(&self.directory)
            .stdin(Stdio::null());
        git
    }

    /// Returns git's stdout without the last line break, or else git's own words on why it failed.
    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> io::Result<String> {
        let output = self.feed(arguments, &[])?;
        Ok(String::from_utf8_lossy(&output).trim_end().into())
    }

    /// As [`Self::run`], with `input` as stdin, and with stdout as it is.
    pub fn feed(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Vec<u8>> {
        let output = self.output(arguments, input)?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(error_of(&output)),
        }
    }

    /// Runs a command whose exit code 1 means "not found", and returns `None` for that.
    fn look_up(&self, arguments: &[&str]) -> io::Result<Option<String>> {
        let output = self.output(arguments, &[])?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).into())),
            Some(1) => Ok(None),
            _ => Err(error_of(&output)),
        }
    }

    fn output(&self, arguments: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<Output> {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context(format_args!(
                "cannot run git in {}",
                self.directory.display()
            ))?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        std::thread::scope(|threads| {
            if let Some(mut stdin) = stdin {
                // If git stops reading, its exit code says why.
                threads.spawn(move || stdin.write_all(input));
            }
            let (_running, ended) = mpsc::channel::<()>();
            if let Some(limit) = self.time_limit {
                let pid = Pid::from_child(&child);
                threads.spawn(move || {
                    let is_late = ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
                    is_late.then(|| kill_process(pid, Signal::KILL))
                });
            }
            child.wait_with_output()
        })
    }

    /// The id of the commit that `name` stands for, if the repository has it.
    pub fn commit(&self, name: &str) -> io::Result<Option<String>> {
        let name = format!("{name}^{{commit}}");
        let id = self.look_up(&["rev-parse", "--quiet", "--verify", &name])?;
        Ok(id.map(|id| id.trim().into()))
    }

    /// The id of the tree of `commit`.
    pub fn tree(&self, commit: &str) -> io::Result<String> {
        self.run(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
    }

    /// The keys and values of the settings that match `pattern`, from `file` alone if one is given.
    pub fn settings(&self, file: Option<&Path>, pattern: &str) -> io::Result<Vec<Setting>> {
        let file = file.map(|file| format!("--file={}", file.display()));
        let arguments = ["config"].into_iter().chain(file.as_deref());
        let arguments: Vec<_> = arguments.chain(["-z", "--get-regexp", pattern]).collect();
        let listing = self.look_up(&arguments)?.unwrap_or_default();
        Ok(listing.split_terminator('\0').map(parse_setting).collect())
    }

    /// As [`Self::settings`], but without the repository's: only those that the person has set for
    /// themselves, or that the system has.
    pub fn personal_settings(&self, pattern: &str) -> io::Result<Vec<Setting>> {
        let arguments = ["config", "-z", "--show-scope", "--get-regexp", pattern];
        let listing = self.look_up(&arguments)?.unwrap_or_default();
        let fields: Vec<_> = listing.split_terminator('\0').collect();
        let personal = (fields.as_chunks().0.iter())
            .filter(|[scope, _]| ["system", "global", "command"].contains(scope));
        Ok(personal
            .map(|[_, setting]| parse_setting(setting))
            .collect())
    }

    /// Turns off the hooks that settings define, which `core.hooksPath` does not cover.
    pub fn without_configured_hooks(mut self) -> io::Result<Self> {
        for (key, _) in self.settings(None, r"^hook\..*\.event$")? {
            let hook = key.trim_end_matches("event");
            if hook.contains('=') {
                return Err(io::Error::other(format!("cannot turn off {key}")));
            }
            self = self.with_setting(&format!("{hook}enabled"), "false");
        }
        Ok(self)
    }
}

fn parse_setting(text: &str) -> Setting {
    let (key, value) = text.split_once('\n').unwrap_or((text, "true"));
    (key.into(), value.into())
}

/// The value that holds for `key`, which is the last one.
pub fn value_of<'a>(settings: &'a [Setting], key: &str) -> Option<&'a str> {
    let found = settings.iter().rfind(|(other, _)| other == key);
    found.map(|(_, value)| &**value)
}

/// The truth value that git reads in `value`, if any.
pub fn as_boolean(value: &str) -> Option<bool> {
    match &*value.to_ascii_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" | "" => Some(false),
        _ => None,
    }
}

/// The items of a listing that git has printed with `-z`.
fn items(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    let items = listing.split(|byte| *byte == 0);
    items.filter(|item| !item.is_empty())
}

/// Paths as git reads them with `-z --stdin`.
fn listing_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let mut listing = Vec::new();
    for path in paths {
        listing.extend(path.as_ref().as_os_str().as_bytes());
        listing.push(0);
    }
    listing
}

fn error_of(output: &Output) -> io::Error {
    match String::from_utf8_lossy(&output.stderr).trim() {
        "" => io::Error::other(format!("git ended with {}", output.status)),
        words => io::Error::other(words),
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
