//! Kills every process that a worker has started, however it has detached itself.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use rustix::process::{
    Signal, WaitId, WaitIdOptions, WaitOptions, getpid, set_child_subreaper, wait, waitid,
};

use super::process::{self, Stat};

/// A process that SIGKILL has not ended within this time is stuck in the kernel, or another user's.
const KILL_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Makes this process the parent of its orphaned descendants, so that none can leave its tree.
pub fn keep_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The children that have not ended, among them the orphans that this process has adopted.
pub fn children() -> Vec<Stat> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if waitid(WaitId::All, options).is_err() {
        return Vec::new();
    }
    let own = getpid().as_raw_pid();
    process::all()
        .filter(|stat| stat.parent == own && !stat.is_zombie)
        .collect()
}

/// Sends each of `signals` to every descendant.
pub fn signal(signals: &[Signal]) {
    for descendant in descendants() {
        for signal in signals {
            process::signal(descendant.id, *signal);
        }
    }
}

/// Kills and reaps every descendant. Returns whether none is left.
pub fn clear() -> bool {
    let childless = || loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return false,
            Err(_) => return true,
        }
    };
    kill_until(childless, descendants)
}

/// Kills what a killed worker left behind, where no scope holds it: the processes that are still
/// in its session, or that still have its `marker` among their variables.
pub fn kill_leftovers(session: Option<i32>, marker: &str) -> bool {
    let is_marked = |stat: &Stat| {
        let variables = std::fs::read(format!("/proc/{}/environ", stat.id.pid)).unwrap_or_default();
        variables
            .split(|byte| *byte == 0)
            .any(|variable| variable == marker.as_bytes())
    };
    let left = || -> Vec<Stat> {
        process::all()
            .filter(|stat| !stat.is_zombie && (Some(stat.session) == session || is_marked(stat)))
            .collect()
    };
    kill_until(|| left().is_empty(), left)
}

fn kill_until(is_over: impl Fn() -> bool, targets: impl Fn() -> Vec<Stat>) -> bool {
    let started = Instant::now();
    while !is_over() {
        if started.elapsed() > KILL_TIMEOUT {
            return false;
        }
        for target in targets() {
            process::signal(target.id, Signal::KILL);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

/// Lists parents before their children, so that a process that forks is killed first.
fn descendants() -> Vec<Stat> {
    let mut children: BTreeMap<i32, Vec<Stat>> = BTreeMap::new();
    for stat in process::all() {
        children.entry(stat.parent).or_default().push(stat);
    }
    let mut found = children.remove(&getpid().as_raw_pid()).unwrap_or_default();
    let mut visited = 0;
    while let Some(parent) = found.get(visited).map(|stat| stat.id.pid) {
        found.extend(children.remove(&parent).unwrap_or_default());
        visited += 1;
    }
    found
}
