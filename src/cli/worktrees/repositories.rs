//! What is the same for all cards of a repository, so that it is read once for them.

use std::collections::HashMap;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::naming::{BRANCH_PREFIX, is_card_worktree};
use crate::sys::git::files::Files;
use crate::sys::git::layout::GitDir;
use crate::sys::git::merging::{self, LogEntry};
use crate::sys::git::{Git, Setting};

/// How many of a branch's newest commits are searched for a card's squashed work.
const SEARCHED_COMMITS: usize = 1000;

#[derive(Default)]
pub struct Repositories {
    /// How long one command may read a checkout's files.
    time_limit: Option<Duration>,
    settings: Cache<PathBuf, Vec<Setting>>,
    branches: Cache<PathBuf, Vec<String>>,
    logs: Cache<(PathBuf, Vec<String>), Vec<LogEntry>>,
}

impl Repositories {
    pub fn with_time_limit(limit: Duration) -> Self {
        Self {
            time_limit: Some(limit),
            ..Self::default()
        }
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
        let files = Files::open_with(git_dir, top, &settings)?.with_time_limit(self.time_limit);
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

struct Cache<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Cache<K, V> {
    /// The lock is not held during `read`, so that other threads go on. Two may read the same value.
    fn get(&self, key: K, read: impl FnOnce() -> io::Result<V>) -> io::Result<Arc<V>> {
        let values = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = values().get(&key) {
            return Ok(Arc::clone(value));
        }
        let value = Arc::new(read()?);
        values().insert(key, Arc::clone(&value));
        Ok(value)
    }
}
