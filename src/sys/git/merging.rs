//! Merging and committing with git's plumbing. `git merge` and `git commit` would run the
//! repository's hooks, merge drivers and signing program.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::files::Files;
use super::layout::GitDir;
use super::{Git, Setting, as_boolean, items, listing_of, path_of, value_of};

const IDENTITY: &str = r"^((user|author|committer)\.(name|email)|user\.useconfigonly)$";
const SIGNING: &str = r"^(commit\.gpgsign|user\.signingkey|gpg\..*)$";
/// The maker and the time of a commit that is not kept. With an early time, git would search the
/// whole history for the merge base.
const NOBODY: &str = "Stib <> 4000000000 +0000";

pub enum Merged {
    Tree(String),
    Conflicts(Vec<PathBuf>),
}

impl Merged {
    pub fn tree(&self) -> Option<&String> {
        match self {
            Self::Tree(tree) => Some(tree),
            Self::Conflicts(_) => None,
        }
    }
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
        if ours.is_empty() {
            return Ok(Vec::new());
        }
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

    /// Merges the commit `theirs` into `tree`, once for each list of `parents`, as if a commit of `tree`
    /// had those. This chooses the merge base, for which git has no option before 2.40.
    pub fn merge_as(
        &self,
        tree: &str,
        parents: &[&[String]],
        theirs: &str,
    ) -> io::Result<Vec<Merged>> {
        let mut files = Vec::new();
        for (number, parents) in parents.iter().enumerate() {
            let parents: String = parents
                .iter()
                .flat_map(|id| ["parent ", id, "\n"])
                .collect();
            let file = self.in_scratch(&format!("commit-{number}"));
            fs::write(
                &file,
                format!("tree {tree}\n{parents}author {NOBODY}\ncommitter {NOBODY}\n\n"),
            )?;
            files.extend(file.as_os_str().as_bytes());
            files.push(b'\n');
        }
        let arguments = [
            "hash-object",
            "-w",
            "-tcommit",
            "--no-filters",
            "--stdin-paths",
        ];
        let commits = self.git.feed(&arguments, &files)?;
        self.merge_trees(
            &Vec::from_iter(String::from_utf8_lossy(&commits).lines()),
            theirs,
        )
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

    /// Takes the index and the files under `top` from the commit `from` to `to`, or else leaves them
    /// as they were. Git refuses to write over a file's own changes, but not over an ignored file.
    pub fn switch(&self, top: &Path, from: &str, to: &str) -> io::Result<()> {
        let git = &self.git;
        git.run(&["update-index", "-q", "--ignore-submodules", "--refresh"])?;
        // After a trial without a refusal, no file that the switch concerns has changes of its own.
        git.run(&["read-tree", "--dry-run", "-m", "-u", from, to])?;
        let Err(error) = git.run(&["read-tree", "-m", "-u", from, to]) else {
            return Ok(());
        };
        Err(match self.undo_switch(top, from, to) {
            Ok(()) => error,
            Err(also) => io::Error::other(format!(
                "{error}\nSome files are left half written, and `git status` lists them: {also}"
            )),
        })
    }

    /// Puts back the files that a failed switch has written. It has not written the index.
    fn undo_switch(&self, top: &Path, from: &str, to: &str) -> io::Result<()> {
        for added in self.paths_between(from, to, "A")? {
            let folders = || added.ancestors().skip(1).filter(|it| it.parent().is_some());
            // Behind a link that was to become a folder, the file is not the switch's.
            if folders().all(|folder| !top.join(folder).is_symlink()) {
                // Git may not have got as far as this file, and a folder may have others.
                let _ = fs::remove_file(top.join(&added));
                let _ = folders().try_for_each(|folder| fs::remove_dir(top.join(folder)));
            }
        }
        let replaced = listing_of(self.paths_between(from, to, "DMT")?);
        let arguments = ["checkout-index", "--force", "--index", "-z", "--stdin"];
        self.git.feed(&arguments, &replaced).map(drop)
    }

    /// Makes the index that of `commit`, and leaves the files alone.
    pub fn reset_index(&self, commit: &str) -> io::Result<()> {
        self.git.run(&["read-tree", "--reset", commit]).map(drop)
    }
}
