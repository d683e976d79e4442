//! The caller's checkout, into which a card's work is merged.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::work;
use crate::cli::folders;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::cli::worktrees::commits::operations;
use crate::cli::worktrees::included;
use crate::cli::worktrees::located::LocatedWorktree;
use crate::cli::worktrees::losses::list_paths;
use crate::cli::worktrees::submodules::Submodule;
use crate::client::failure::Failure;
use crate::model::text::count;
use crate::sys::git::Git;
use crate::sys::git::changes::Status;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;

pub struct Destination {
    pub git_dir: GitDir,
    pub top: PathBuf,
    /// The branch's name without `refs/heads/`.
    pub branch: String,
    pub head: String,
    /// The tree of `head`.
    pub tree: String,
}

impl Destination {
    /// The checkout that the caller is in. `None` unless it is another checkout of `repository` than
    /// the card's worktree.
    pub fn here(repository: &GitDir, worktree: &LocatedWorktree) -> Result<Option<Self>, Failure> {
        let Some(Checkout {
            git_dir,
            top: Some(top),
            ..
        }) = Checkout::around(&folders::current()?)
        else {
            return Ok(None);
        };
        if git_dir.common != repository.common || top.starts_with(&worktree.path) {
            return Ok(None);
        }
        if let Some(operation) = operations(&git_dir).next() {
            let why = format!(
                "{operation} is under way in {}. Finish or abort it; `git status` says how",
                path(&top)
            );
            return Err(Failure::new("WORKTREE_DIRTY", why));
        }
        let branch = git_dir.branch();
        let branch = branch
            .as_deref()
            .and_then(|name| name.strip_prefix("refs/heads/"));
        let Some((branch, head)) = branch.zip(Git::of(&git_dir.own).commit("HEAD")?) else {
            let why = format!(
                "{} is on no branch that has a commit. Choose one to merge into: git switch BRANCH",
                path(&top)
            );
            return Err(Failure::new("MERGE_FAILED", why));
        };
        Ok(Some(Self {
            branch: branch.into(),
            tree: Git::of(&git_dir.own).tree(&head)?,
            git_dir,
            top,
            head,
        }))
    }

    pub fn files(&self) -> io::Result<Files> {
        Files::open(&self.git_dir, Some(&self.top))
    }

    pub fn check_committed(&self) -> Result<(), Failure> {
        let files = self.files()?.with_scratch_objects()?;
        let mut changes = work::uncommitted(&files, &self.top, &self.head)?;
        // The list is a setting of Stib's, which a person need not commit.
        changes.retain(|change| {
            change.status != Status::Untracked || change.path != Path::new(included::LIST)
        });
        if changes.is_empty() {
            return Ok(());
        }
        let why = format!(
            "your checkout {} has uncommitted work:\n{}\nCommit it, or put it aside: git stash --include-untracked",
            path(&self.top),
            list_paths(changes.iter().map(|change| &change.path))
        );
        Err(Failure::new("WORKTREE_DIRTY", why))
    }

    /// Refuses if a file that git ignores is where `tree` has one, since git would overwrite it.
    pub fn check_room(&self, files: &Files, tree: &str) -> Result<(), Failure> {
        let removed = files.paths_between(&self.head, tree, "D")?;
        let removed: HashSet<_> = removed.iter().map(PathBuf::as_path).collect();
        let mut in_the_way = Vec::new();
        for added in files.paths_between(&self.head, tree, "A")? {
            let is_no_folder = |above: &&Path| {
                (self.top.join(above).symlink_metadata()).is_ok_and(|found| !found.is_dir())
            };
            let outermost = added.ancestors().filter(is_no_folder).last();
            self.add_files_at(outermost.unwrap_or(&added), &mut in_the_way)?;
        }
        // A submodule that becomes a file takes its whole folder with it.
        for retyped in files.paths_between(&self.head, tree, "T")? {
            if (self.top.join(&retyped).symlink_metadata()).is_ok_and(|found| found.is_dir()) {
                self.add_files_at(&retyped, &mut in_the_way)?;
            }
        }
        in_the_way.retain(|file| !removed.contains(&**file));
        in_the_way.dedup();
        if in_the_way.is_empty() {
            return Ok(());
        }
        let why = format!(
            "the merge would overwrite files in {} that are not in git:\n{}\nMove them away, and merge again",
            path(&self.top),
            list_paths(&in_the_way)
        );
        Err(Failure::new("WORKTREE_DIRTY", why))
    }

    fn add_files_at(&self, inner: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
        let place = self.top.join(inner);
        match place.symlink_metadata() {
            Ok(kind) if kind.is_dir() => {
                for entry in fs::read_dir(place)? {
                    self.add_files_at(&inner.join(entry?.file_name()), found)?;
                }
            }
            Ok(_) => found.push(inner.into()),
            Err(_) => {}
        }
        Ok(())
    }

    /// Takes the files and the branch to `commit`, or else leaves both as they were.
    pub fn advance(&self, files: &Files, commit: &str, reason: &str) -> io::Result<()> {
        let git = Git::of(&self.git_dir.own).without_configured_hooks()?;
        files.switch(&self.top, &self.head, commit)?;
        if let Err(error) = git.run(&["update-ref", "-m", reason, "HEAD", commit, &self.head]) {
            files.switch(&self.top, commit, &self.head)?;
            return Err(error);
        }
        // ORIG_HEAD is only a convenience: the reflog has the same commit.
        let _ = git.run(&["update-ref", "--no-deref", "ORIG_HEAD", &self.head]);
        Ok(())
    }

    /// Tells the person what [`Self::advance`] has left to them. `source` is the card's worktree.
    pub fn note_what_is_left(
        &self,
        files: &Files,
        commit: &str,
        source: Option<&Path>,
    ) -> io::Result<()> {
        let written = files.paths_between(&self.head, commit, "AMT")?;
        let unfiltered =
            files.unfiltered(&written.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
        if let Some((one, filter)) = unfiltered.first_key_value() {
            note(&format!(
                "Stib runs no filter that only the repository defines, so it wrote {} as git stores them, such as {} \
                 (filter {filter}). If the filter is yours, delete each such file and `git restore` it",
                count(unfiltered.len(), "file"),
                path(one)
            ));
        }
        let mut moved = Submodule::all(&self.git_dir, &self.top)?;
        moved.retain(|submodule| written.contains(&submodule.path));
        if moved.is_empty() {
            return Ok(());
        }
        // The card may have made the commit, and then only its own copy of the submodule has it.
        let fetch = |submodule: &Submodule| {
            let (from, to) = (
                source?.join(&submodule.path),
                self.top.join(&submodule.path),
            );
            GitDir::of_checkout(&from).and(GitDir::of_checkout(&to))?;
            let words = ["git", "-C", to.to_str()?, "fetch", from.to_str()?, "HEAD"];
            Some(shlex::try_join(words).ok()? + " && ")
        };
        note(&format!(
            "the merge names other commits for submodules. To check them out: {}git submodule update --init",
            String::from_iter(moved.iter().filter_map(fetch))
        ));
        Ok(())
    }
}
