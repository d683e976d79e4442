//! A card's work: its commits and its uncommitted changes. Reading it changes nothing.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history::{self, Commits, History};
use super::repositories::Repositories;
use crate::api::replies::CardView;
use crate::cli::render::layout::path;
use crate::cli::worktrees::base;
use crate::cli::worktrees::caches::is_placeholder;
use crate::cli::worktrees::located::{LocatedWorktree, is_own};
use crate::cli::worktrees::submodules::Submodule;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;
use crate::sys::Context;
use crate::sys::git::Git;
use crate::sys::git::changes::{Change, FileCount, Status};
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;
use crate::sys::git::merging::LogEntry;

pub struct Work<'a> {
    repositories: &'a Repositories,
    pub git_dir: GitDir,
    /// `None` if the card's folder is gone.
    pub top: Option<PathBuf>,
    pub files: Files,
    pub history: History,
    pub uncommitted: Vec<Change>,
    /// The revisions in which the card's work counts as merged.
    targets: Vec<String>,
}

/// Refuses a card that is another person's, shared or not.
pub fn check_own(card: &CardView) -> Result<(), Failure> {
    let why = format!(
        "card {} belongs to {1}, and Stib runs git only on your own cards. Ask {1} to run this",
        card.id, card.owner
    );
    is_own(card)
        .then_some(())
        .ok_or(Refusal::Forbidden(why).into())
}

impl<'a> Work<'a> {
    /// The work in a card's worktree, or on its branch if the worktree is gone.
    pub fn in_worktree(
        card: &CardView,
        located: &LocatedWorktree,
        repositories: &'a Repositories,
    ) -> Result<Self, Failure> {
        let top = Some(&*located.path).filter(|_| located.exists());
        let (git_dir, tip) = match (&located.git_dir, &located.repository, top) {
            (Some(git_dir), _, _) => (Some(git_dir.clone()), "HEAD".into()),
            (None, Some(repository), None) => (
                GitDir::open(&repository.common),
                format!("refs/heads/{}", located.branch),
            ),
            _ => (None, String::new()),
        };
        let git_dir = git_dir.ok_or_else(|| {
            let why = match top {
                Some(top) => format!("git has no record of the worktree {}", path(top)),
                None => format!("the worktree and the branch of card {} are gone", card.id),
            };
            let advice = "If the repository has moved, run `stib projects set --path` first";
            Failure::new("NO_WORKTREE", format!("{why}. {advice}"))
        })?;
        let lead = located.lead_branch.as_deref();
        let work = Self::read(card, git_dir, top, (&tip, lead), repositories);
        Ok(work.context(format_args!("cannot read the work of card {}", card.id))?)
    }

    /// Reads the work up to the ref `tip`. `lead` is the branch of the card's lead.
    pub(super) fn read(
        card: &CardView,
        git_dir: GitDir,
        top: Option<&Path>,
        (tip, lead): (&str, Option<&str>),
        repositories: &'a Repositories,
    ) -> io::Result<Self> {
        // Git takes refs from wherever this file leads, and no variable overrides that.
        if GitDir::open(&git_dir.own).is_none_or(|found| found.common != git_dir.common) {
            return Err(io::Error::other(format!(
                "{} no longer leads to the repository. Write ../.. into that file",
                path(&git_dir.own.join("commondir"))
            )));
        }
        let mut branches = repositories.checked_out(&git_dir)?.to_vec();
        branches.extend(base::branch_of(card));
        branches.extend(lead.map(|lead| format!("refs/heads/{lead}")));
        branches.sort();
        branches.dedup();
        let names = branches
            .iter()
            .filter_map(|name| name.strip_prefix("refs/heads/"));
        let on_remotes: Vec<_> = names.map(|name| format!("--remotes=*/{name}")).collect();
        let targets = [branches, on_remotes].concat();

        let git = Git::of(&git_dir.own);
        let base = base::commit_of(card, &git);
        let known = |base: &String| repositories.known_history(&git_dir, base, &targets);
        let history = match base.as_ref().and_then(known) {
            Some(history) => history,
            None => History::read(&git, tip, base.as_deref(), &targets)?,
        };
        Self::with(git_dir, top, history, targets, repositories)
    }

    /// All that has changed in the checkout of a card that has no worktree, whoever changed it.
    pub fn in_checkout(card: &CardView, repositories: &'a Repositories) -> Result<Self, Failure> {
        let refused = |why: &str| {
            let why = format!("card {} has no worktree of its own, and {why}", card.id);
            Failure::new("NO_WORKTREE", why)
        };
        let base = card.base.as_ref().ok_or_else(|| {
            refused("Stib knows of no commit that it started from. Try `git diff` in its folder")
        })?;
        let with_git_dir = |top| Some((GitDir::of_checkout(top)?, top));
        let mut checkouts = card.directory.ancestors().filter_map(with_git_dir);
        let (git_dir, top) = (checkouts.find(|(git_dir, _)| git_dir.own == base.git_dir))
            .ok_or_else(|| refused("the checkout that it started in is gone, or has moved"))?;
        let git = Git::of(&git_dir.own);
        let (head, start) = (git.commit("HEAD")?.zip(base::commit_of(card, &git)))
            .ok_or_else(|| refused("its checkout has no commit"))?;
        let commits = if head == start {
            Commits::None
        } else {
            Commits::Merged
        };
        let history = History {
            head,
            start,
            commits,
        };
        Ok(Self::with(
            git_dir,
            Some(top),
            history,
            Vec::new(),
            repositories,
        )?)
    }

    fn with(
        git_dir: GitDir,
        top: Option<&Path>,
        history: History,
        targets: Vec<String>,
        repositories: &'a Repositories,
    ) -> io::Result<Self> {
        let files = repositories.files(&git_dir, top)?;
        let uncommitted = top.map(|top| uncommitted(&files, top, &history.head));
        Ok(Self {
            repositories,
            git_dir,
            top: top.map(Into::into),
            uncommitted: uncommitted.transpose()?.unwrap_or_default(),
            files,
            history,
            targets,
        })
    }

    /// The tree of all the work, committed or not, which only [`Self::files`] can read.
    pub fn tree(&self) -> io::Result<String> {
        match self.uncommitted.is_empty() {
            true => Ok(self.history.head.clone()),
            false => self.files.write_tree(&self.uncommitted),
        }
    }

    /// The files that the card's commits have changed.
    pub fn committed(&self) -> io::Result<Vec<FileCount>> {
        match self.history.commits {
            Commits::None => Ok(Vec::new()),
            _ => self
                .files
                .count(&self.history.start, Some(&self.history.head)),
        }
    }

    /// Whether the card has commits, and a target has them or has had all their changes.
    pub fn is_merged(&self, committed: &[FileCount]) -> io::Result<bool> {
        match self.history.commits {
            Commits::None => Ok(false),
            Commits::Merged => Ok(true),
            Commits::Unmerged => self.is_squashed_into(&self.targets, committed),
        }
    }

    /// The commits that `tips` have got since the card's start, newest first.
    pub(super) fn log(&self, tips: &[String]) -> io::Result<Arc<Vec<LogEntry>>> {
        (self.repositories).log(&self.git_dir, tips, &self.history.start)
    }

    /// Whether the agent has left commits on `branch` and gone on without them, on another branch.
    pub fn has_left_behind(&self, branch: &str) -> io::Result<bool> {
        let others = self.targets.iter().chain([&self.history.head]);
        let others: Vec<_> = others.map(String::as_str).collect();
        let git = Git::of(&self.git_dir.own);
        Ok(!history::list(&git, &format!("refs/heads/{branch}"), &others)?.is_empty())
    }

    /// The repositories inside the checkout that hold work which no commit of the card can have:
    /// untracked ones, and submodules with uncommitted changes.
    pub fn inner_repositories(&self) -> io::Result<Vec<PathBuf>> {
        let untracked = self
            .uncommitted
            .iter()
            .filter(|change| change.status == Status::Repository);
        let mut found: Vec<_> = untracked.map(|change| change.path.clone()).collect();
        if let Some(top) = &self.top {
            found.extend(self.changed_submodules(&self.git_dir, top)?);
        }
        Ok(found)
    }

    fn changed_submodules(&self, parent: &GitDir, top: &Path) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for submodule in Submodule::all(parent, top)? {
            let top = top.join(&submodule.path);
            let Some(git_dir) = GitDir::of_checkout(&top) else {
                continue;
            };
            let Some(head) = Git::of(&git_dir.own).commit("HEAD")? else {
                continue;
            };
            let files = self.repositories.files(&git_dir, Some(&top))?;
            if !uncommitted(&files, &top, &head)?.is_empty()
                || !self.changed_submodules(&git_dir, &top)?.is_empty()
            {
                found.push(submodule.path);
            }
        }
        Ok(found)
    }
}

/// The uncommitted changes in the checkout at `top`, without the placeholders of a sandbox.
pub(super) fn uncommitted(files: &Files, top: &Path, head: &str) -> io::Result<Vec<Change>> {
    let mut changes = files.status(head)?;
    changes.retain(|change| {
        change.status != Status::Untracked || !is_placeholder(&top.join(&change.path))
    });
    Ok(changes)
}
