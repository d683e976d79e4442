//! Merging and committing with git's plumbing. `git merge` and `git commit` would run the
//! repository's hooks, merge drivers and signing program.

use std::io;
use std::path::PathBuf;

use super::files::Files;
use super::layout::GitDir;
use super::{Git, Setting, as_boolean, items, path_of, value_of};

const IDENTITY: &str = r"^((user|author|committer)\.(name|email)|user\.useconfigonly)$";
const SIGNING: &str = r"^(commit\.gpgsign|user\.signingkey|gpg\..*)$";

pub enum Merged {
    Tree(String),
    Conflicts(Vec<PathBuf>),
}

/// A commit, and the files that it has changed.
pub struct LogEntry {
    pub commit: String,
    pub tree: String,
    pub paths: Vec<PathBuf>,
}

/// Who makes commits, and how they are signed.
pub struct Author {
    identity: Vec<Setting>,
    /// Signing runs a program, so the repository's settings have no say in it.
    signing: Vec<Setting>,
}

impl Author {
    /// `None` if git has no name or email address for the caller.
    pub fn of(git_dir: &GitDir) -> io::Result<Option<Self>> {
        let git = Git::of(&git_dir.own);
        let is_known = |name| git.run(&["var", name]).is_ok();
        if !is_known("GIT_AUTHOR_IDENT") || !is_known("GIT_COMMITTER_IDENT") {
            return Ok(None);
        }
        Ok(Some(Self {
            identity: git.settings(None, IDENTITY)?,
            signing: git.personal_settings(SIGNING)?,
        }))
    }

    pub fn without_signing(self) -> Self {
        Self {
            signing: Vec::new(),
            ..self
        }
    }
}

/// The newest `most` commits that `revisions` select, newest first.
pub fn log(git: &Git, revisions: &[&str], most: usize) -> io::Result<Vec<LogEntry>> {
    let limit = format!("--max-count={most}");
    let options = ["rev-list", "--ignore-missing", "--topo-order", &limit];
    let commits = git.feed(&[&options, revisions, &["--"]].concat(), &[])?;
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let options =
        "diff-tree --stdin --always -r -z --name-only --no-renames --ignore-submodules=dirty";
    // No path starts with a slash, so that marks a commit's line.
    let arguments: Vec<_> = options.split(' ').chain(["--format=/%H %T"]).collect();
    let mut entries: Vec<LogEntry> = Vec::new();
    for item in items(&git.feed(&arguments, &commits)?) {
        let ids = item.strip_prefix(b"/").map(String::from_utf8_lossy);
        match (
            ids.as_ref().and_then(|ids| ids.split_once(' ')),
            entries.last_mut(),
        ) {
            (Some((commit, tree)), _) => entries.push(LogEntry {
                commit: commit.into(),
                tree: tree.into(),
                paths: Vec::new(),
            }),
            (None, Some(entry)) => {
                (entry.paths).push(path_of(item.strip_prefix(b"\n").unwrap_or(item)))
            }
            (None, None) => {}
        }
    }
    Ok(entries)
}

impl Files {
    /// Merges the commit `theirs` into each of `ours`, and changes no file.
    pub fn merge_trees(&self, ours: &[&str], theirs: &str) -> io::Result<Vec<Merged>> {
        let pairs: String = ours
            .iter()
            .flat_map(|one| [one, " ", theirs, "\n"])
            .collect();
        let arguments = ["merge-tree", "--stdin", "--name-only", "--no-messages"];
        let listing = self
            .git
            .feed(&arguments, pairs.as_bytes())
            .map_err(|error| match error.to_string().contains("usage:") {
                true => io::Error::other("this needs git 2.39 or later"),
                false => error,
            })?;
        let fields: Vec<_> = listing.split(|byte| *byte == 0).collect();
        let results = fields
            .split(|field| field.is_empty())
            .filter_map(|result| match result {
                [b"1", tree] => Some(Merged::Tree(String::from_utf8_lossy(tree).into())),
                [_, _, paths @ ..] => Some(Merged::Conflicts(
                    paths.iter().copied().map(path_of).collect(),
                )),
                _ => None,
            });
        Ok(results.collect())
    }

    /// Makes a commit that no ref has yet, and returns its id.
    pub fn commit_tree(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
        author: &Author,
    ) -> io::Result<String> {
        let settings = author.identity.iter().chain(&author.signing);
        let git = settings.fold(self.git.clone(), |git, (key, value)| {
            git.with_setting(key, value)
        });
        let signs = value_of(&author.signing, "commit.gpgsign").and_then(as_boolean) == Some(true);
        let mut arguments = vec!["commit-tree", tree];
        arguments.extend(signs.then_some("--gpg-sign"));
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let id = git.feed(&arguments, format!("{}\n", message.trim_end()).as_bytes())?;
        Ok(String::from_utf8_lossy(&id).trim_end().into())
    }

    /// The paths that differ between two trees in one of the ways that `--diff-filter` names.
    pub fn paths_between(&self, from: &str, to: &str, ways: &str) -> io::Result<Vec<PathBuf>> {
        let format = ["--no-renames", "--name-only", "-z", "--diff-filter", ways];
        Ok(items(&self.diff(from, to, &format)?).map(path_of).collect())
    }

    /// Takes the index and the files from the commit `from` to `to`. Git changes nothing if a
    /// file that it would write has changes of its own, but it does overwrite ignored files.
    pub fn switch(&self, from: &str, to: &str) -> io::Result<()> {
        self.git
            .run(&["update-index", "-q", "--ignore-submodules", "--refresh"])?;
        self.git.run(&["read-tree", "-m", "-u", from, to]).map(drop)
    }

    /// Makes the index that of `commit`, and leaves the files alone.
    pub fn reset_index(&self, commit: &str) -> io::Result<()> {
        self.git.run(&["read-tree", "--reset", commit]).map(drop)
    }
}
