//! Detects that a worker's scope has hit its memory or task limit. The kernel only kills a process
//! or fails a fork, which does not show the cause.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::model::wait::exit::{ExceededLimit, Exit};

const OWN_OOM_SCORE: &str = "/proc/self/oom_score_adj";

pub struct ScopeLimits {
    /// `None` without a scope of the worker's own.
    cgroup: Option<PathBuf>,
    memory_hits: u64,
    task_hits: u64,
}

/// Replaces an exit by SIGKILL with the memory limit, if the scope has hit that limit. An agent
/// survives many failures of its commands, so no other exit is blamed on a limit.
pub fn explain_kill(exit: Exit) -> Exit {
    let is_killed = exit == Exit::Signal(Signal::KILL.as_raw());
    match is_killed.then(|| ScopeLimits::for_own_scope().take_exceeded()) {
        Some(Some(limit @ ExceededLimit::Memory(_))) => Exit::OverLimit(limit),
        _ => exit,
    }
}

impl ScopeLimits {
    pub fn for_own_scope() -> Self {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let own = groups.lines().find_map(|line| line.strip_prefix("0::/"));
        let is_scope = |group: &&str| {
            let name = group.rsplit('/').next();
            name.is_some_and(|name| name.starts_with("stib-") && name.ends_with(".scope"))
        };
        Self {
            cgroup: own
                .filter(is_scope)
                .map(|group| Path::new("/sys/fs/cgroup").join(group)),
            memory_hits: 0,
            task_hits: 0,
        }
    }

    /// The limit that was hit since the last call.
    pub fn take_exceeded(&mut self) -> Option<ExceededLimit> {
        let memory_hits = self.number("memory.events", "oom ").unwrap_or(0);
        let task_hits = self.number("pids.events", "max ").unwrap_or(0);
        let was_memory = std::mem::replace(&mut self.memory_hits, memory_hits) < memory_hits;
        let was_tasks = std::mem::replace(&mut self.task_hits, task_hits) < task_hits;
        match (was_memory, was_tasks) {
            (true, _) => self.number("memory.max", "").map(ExceededLimit::Memory),
            (_, true) => self.number("pids.max", "").map(ExceededLimit::Tasks),
            _ => None,
        }
    }

    /// What the kernel has done to the scope that would explain a failure, in words.
    pub fn cause_of_failure(&mut self) -> Option<String> {
        let was_killed = self
            .number("memory.events", "oom_kill ")
            .is_some_and(|kills| kills > 0);
        let limit = self
            .take_exceeded()
            .map(|limit| format!("it {}", Exit::OverLimit(limit)));
        match (was_killed, limit) {
            (true, Some(limit)) => Some(format!("out of memory: {limit}")),
            (true, None) => Some("out of memory: the kernel killed one of its processes".into()),
            (false, limit) => limit,
        }
    }

    /// Runs `start` with the highest OOM score. The kernel then kills the new process before the
    /// worker, which has to report the kill.
    pub fn with_highest_oom_score<T>(&self, start: impl FnOnce() -> T) -> T {
        let own = self
            .number("memory.max", "")
            .and_then(|_| fs::read(OWN_OOM_SCORE).ok())
            .filter(|_| fs::write(OWN_OOM_SCORE, "1000").is_ok());
        let started = start();
        // Going back to an earlier score needs no privilege.
        let _ = own.map(|own| fs::write(OWN_OOM_SCORE, own));
        started
    }

    fn number(&self, file: &str, key: &str) -> Option<u64> {
        let text = fs::read_to_string(self.cgroup.as_ref()?.join(file)).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(key)?.parse().ok())
    }
}
