//! Creating a card's worktree, completely or not at all.

use std::io;
use std::path::{Path, PathBuf};

use super::located::LocatedWorktree;
use super::naming::{self, BRANCH_PREFIX};
use super::signals::SignalGuard;
use super::submodules::Copier;
use super::unfinished::{self, Marker};
use super::{base, file_times, included};
use crate::api::calls::Run;
use crate::cli::folders;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::board::project::name_of;
use crate::model::card::{Base, Worktree};
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::sys::Context;
use crate::sys::git::Git;
use crate::sys::git::checkout::Checkout;
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;

/// A worktree that no card has yet.
pub struct NewWorktree {
    worktree: Worktree,
    repository: PathBuf,
    marker: Marker,
    /// Delays terminating signals until the worktree is kept or undone.
    signals: SignalGuard,
}

impl NewWorktree {
    /// Makes a worktree from `start`, or else from the HEAD of `source`, and moves `run` to the same
    /// place in it.
    pub fn add_for(
        run: &mut Run,
        source: Option<&Checkout>,
        start: Option<&str>,
        daemon: &mut Daemon,
        is_agent: bool,
    ) -> Result<Self, Failure> {
        let failed = |why: &str| Failure::new("WORKTREE_FAILED", why);
        let not_created = |error: io::Error| {
            failed(&format!(
                "no worktree was made: {error}. Mend that, or leave out --worktree"
            ))
        };
        let source = source
            .filter(|_| run.place.repository.is_some())
            .ok_or_else(|| {
                failed("--worktree needs a git repository. Run this inside one, or leave it out")
            })?;
        let base = base::at(&source.git_dir, start).map_err(not_created)?;
        let base = base.ok_or_else(|| match start {
            Some(name) => failed(&format!(
                "--base {}: the repository has no such branch, tag or commit. `git branch --all` lists its branches",
                shorten(name, LABEL_CHARS)
            )),
            None => failed(
                "the repository has no commit to start a worktree from. Commit something first",
            ),
        })?;
        // An agent sees only its own project's cards, so it cannot tell that a worktree is unused.
        if !is_agent {
            unfinished::clear(daemon);
        }

        let title = run.title.as_deref().or(run.prompt.as_deref());
        let name = naming::new_name(title.unwrap_or_default())?;
        let group = name_of(&source.home);
        // A name of dots alone would lead out of the folder.
        let parent = naming::folder().join(if group.trim_matches('.').is_empty() {
            "_"
        } else {
            &group
        });
        std::fs::create_dir_all(&parent)
            .context(format_args!("cannot make {}", parent.display()))?;
        let worktree = Worktree {
            path: folders::resolve(&parent)?.join(&name),
            branch: format!("{BRANCH_PREFIX}{name}"),
        };
        let repository = source.git_dir.common.clone();
        let new = Self {
            signals: SignalGuard::defer()?,
            marker: Marker::create(&worktree, &repository, daemon.socket())?,
            worktree,
            repository,
        };
        // A sandboxed agent may have written the hooks and settings, and this runs outside its sandbox.
        let is_trusted = !is_agent;
        let git_dir = match new.check_out(source, &base.commit, is_trusted) {
            Ok(git_dir) => git_dir.own,
            Err(error) => {
                new.undo();
                return Err(not_created(error));
            }
        };
        run.base = Some(Base { git_dir, ..base });

        let top = &new.worktree.path;
        let inner = source
            .top
            .iter()
            .flat_map(|from| run.place.directory.strip_prefix(from));
        let inner = inner
            .flat_map(|inner| folders::resolve(&top.join(inner)))
            .next();
        run.place.directory = inner
            .filter(|inner| inner.starts_with(top))
            .unwrap_or(top.clone());
        run.place.worktree = Some(top.clone());
        run.branch = Some(new.worktree.branch.clone());
        Ok(new)
    }

    fn check_out(&self, source: &Checkout, commit: &str, is_trusted: bool) -> io::Result<GitDir> {
        let (top, branch) = (&self.worktree.path, &self.worktree.branch);
        let (git, files) = match is_trusted {
            true => (source.git().trusted_if(true), "--checkout"),
            false => (source.git().without_configured_hooks()?, "--no-checkout"),
        };
        let mut add = git.command(&["worktree", "add", "--quiet", files, "-b", branch]);
        let added = self.signals.run(add.arg(top).arg(commit));
        // Git removes the worktree again after any failure except the hook's.
        let git_dir = GitDir::of_checkout(top);
        match git_dir {
            Some(_) => added.context("the repository's post-checkout hook failed")?,
            None => added.context("git failed")?,
        }
        let git_dir = git_dir.ok_or_else(|| io::Error::other("its folder has vanished"))?;
        if is_trusted {
            file_times::backdate(&Git::at(&git_dir.own, top).trusted_if(true), &git_dir, top)?;
        } else {
            let files = Files::open(&git_dir, Some(top))?;
            files.check_out(commit)?;
            file_times::backdate(files.git(), &git_dir, top)?;
        }
        let copier = Copier {
            is_trusted,
            signals: &self.signals,
        };
        copier.copy_all((&source.git_dir, source.top.as_deref()), (&git_dir, top))?;
        // An agent must not get at the person's secrets by asking for a worktree.
        if let Some(from) = source.top.as_deref().filter(|_| is_trusted) {
            included::copy((&source.git_dir, from), (&git_dir, top), &self.signals)
                .context(included::LIST)?;
        }
        self.signals.check()?;
        Ok(git_dir)
    }

    /// Keeps the worktree, now that a card has it.
    pub fn keep(self) {
        self.marker.remove();
    }

    /// Removes the worktree and its branch, since no card will have them.
    pub fn undo(self) {
        match LocatedWorktree::find(&self.worktree, &self.repository).remove_with_branch() {
            Ok(()) => self.marker.remove(),
            Err(error) => note(&format!(
                "the unused worktree {} and its branch {} are left: {error}",
                path(&self.worktree.path),
                self.worktree.branch
            )),
        }
    }

    pub fn path(&self) -> &Path {
        &self.worktree.path
    }
}
