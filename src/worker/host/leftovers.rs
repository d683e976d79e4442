//! The processes that an agent has left running, which its host reports before it ends them.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::model::limits::{BACKGROUND_TASKS, LABEL_CHARS};
use crate::model::text::shorten;
use crate::sys::descendants;
use crate::sys::process::{self, Stat};

/// A process that ends by itself within this time was only finishing, like the reader of a pipe.
const FINISH_TIMEOUT: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The command line of each leftover process, by pid.
#[derive(Default)]
pub struct Leftovers(BTreeMap<i32, String>);

impl Leftovers {
    /// Notes the processes that have outlived their parents. Call this before the agent exits,
    /// since the agent may kill them then.
    pub fn note_orphans(&mut self, agent: Option<Pid>) {
        self.note(|orphan| Pid::from_raw(orphan.id.pid) != agent);
    }

    /// Notes the processes that have outlived the agent, except its own helpers, such as MCP
    /// servers. A helper has a pipe or socket as its stdin.
    pub fn note_survivors(&mut self, agent: Option<Pid>) {
        self.note(|survivor| {
            let input = fs::read_link(format!("/proc/{}/fd/0", survivor.id.pid));
            Pid::from_raw(survivor.id.pid) != agent && input.is_ok_and(|input| input.is_absolute())
        });
    }

    fn note(&mut self, is_work: impl Fn(&Stat) -> bool) {
        let mut found = descendants::children();
        found.retain(|child| !self.0.contains_key(&child.id.pid) && is_work(child));
        let deadline = Instant::now() + FINISH_TIMEOUT;
        while !found.is_empty() && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
            found.retain(|child| process::stat(child.id.pid).is_some_and(|now| !now.is_zombie));
        }
        let named = found
            .iter()
            .map(|child| (child.id.pid, command_line(child)));
        self.0.extend(named.take(BACKGROUND_TASKS));
    }

    /// Takes the command lines, oldest first.
    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.0).into_values().collect()
    }
}

fn command_line(process: &Stat) -> String {
    match shorten(&process::command_line(process.id).join(" "), LABEL_CHARS) {
        line if line.is_empty() => process.name.clone(),
        line => line,
    }
}
