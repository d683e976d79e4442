//! What is the same for all cards of a repository, so that it is read once for them.

use std::collections::HashMap;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::branches::CardBranches;
use super::history::History;
use crate::cli::worktrees::naming::{BRANCH_PREFIX, is_card_worktree};
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;
use crate::sys::git::merging::{self, LogEntry};
use crate::sys::git::{Git, Setting};

/// How many of a branch's newest commits are searched for a card's squashed work.
const SEARCHED_COMMITS: usize = 1000;
/// One worktree must not hold up a list. Git waits for ever on a `.gitignore` that is a named pipe.
const LIST_TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Repositories {
    is_for_list: bool,
    settings: Cache<PathBuf, Vec<Setting>>,
    branches: Cache<PathBuf, Vec<String>>,
    card_branches: Cache<(PathBuf, Vec<String>), CardBranches>,
    logs: Cache<(PathBuf, Vec<String>), Vec<LogEntry>>,
}

impl Repositories {
    /// For reading many cards quickly.
    pub fn for_list() -> Self {
        Self {
            is_for_list: true,
            ..Self::default()
        }
    }

    /// For a list, the history of the checkout `git_dir`, if that needs no command of its own.
    pub fn known_history(
        &self,
        git_dir: &GitDir,
        base: &str,
        targets: &[String],
    ) -> Option<History> {
        let branch = self.is_for_list.then(|| git_dir.branch())??;
        let key = (git_dir.common.clone(), targets.to_vec());
        let read = || CardBranches::read(&Git::of(&git_dir.common), targets);
        (self.card_branches.get(key, read).ok()?).straight_history(&branch, base)
    }

    /// Opens a checkout for comparing. Nothing that git does in it changes the repository.
    pub fn files(&self, git_dir: &GitDir, top: Option<&Path>) -> io::Result<Files> {
        let has_own = git_dir.own.join("config.worktree").exists();
        let key = if has_own {
            &git_dir.own
        } else {
            &git_dir.common
        };
        let settings = self
            .settings
            .get(key.clone(), || Files::settings(git_dir))?;
        let files = Files::open_with(git_dir, top, &settings)?
            .with_time_limit(self.is_for_list.then_some(LIST_TIME_LIMIT));
        files.with_scratch_objects()?.with_plain_comparison()
    }

    /// The branches of the main checkout and of the one that the caller is in. An agent may have made
    /// any other.
    pub fn checked_out(&self, repository: &GitDir) -> io::Result<Arc<Vec<String>>> {
        self.branches.get(repository.common.clone(), || {
            let here = std::env::current_dir().unwrap_or_default();
            let here = here.ancestors().find_map(GitDir::of_checkout);
            let here = here.filter(|git_dir| git_dir.common == repository.common);
            let here =
                here.filter(|it| !it.recorded_top().is_some_and(|top| is_card_worktree(&top)));
            let all = GitDir::open(&repository.common).into_iter().chain(here);
            let of_cards = format!("refs/heads/{BRANCH_PREFIX}");
            let branches = all.filter_map(|git_dir| git_dir.branch());
            Ok(branches
                .filter(|name| !name.starts_with(&of_cards))
                .collect())
        })
    }

    /// The commits that `tips` have and `start` has not, newest first.
    pub fn log(
        &self,
        repository: &GitDir,
        tips: &[String],
        start: &str,
    ) -> io::Result<Arc<Vec<LogEntry>>> {
        let revisions = [tips, &[format!("^{start}")]].concat();
        self.logs
            .get((repository.common.clone(), revisions.clone()), || {
                let revisions: Vec<_> = revisions.iter().map(String::as_str).collect();
                merging::log(&Git::of(&repository.common), &revisions, SEARCHED_COMMITS)
            })
    }
}

struct Cache<K, V>(Mutex<HashMap<K, Slot<V>>>);

/// Each value has a lock of its own, so that only the threads that need it wait while it is read.
type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Cache<K, V> {
    fn get(&self, key: K, read: impl FnOnce() -> io::Result<V>) -> io::Result<Arc<V>> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(slots.entry(key).or_default());
        drop(slots);
        let mut value = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*value {
            Some(known) => Ok(Arc::clone(known)),
            None => Ok(Arc::clone(value.insert(Arc::new(read()?)))),
        }
    }
}
