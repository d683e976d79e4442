//! The age of each piece of an agent's background work, so that old work can be abandoned.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::agent::{Background, Task};
use crate::model::limits::WatchLimits;
use crate::model::time::{Moment, Now};

/// The start of each piece of background work, keyed by a name that Stib gives it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ages {
    pub since: BTreeMap<String, Moment>,
    /// Abandoned pieces, which are ignored for as long as the agent keeps reporting them.
    pub abandoned: BTreeSet<String>,
}

const TASK: &str = "task ";
const SUBAGENTS: &str = "the sub-agents";
const RESUME: &str = "the expected resume";
const WAKEUP: &str = "the wakeup due at ";

impl Ages {
    pub fn due(&self, limits: &WatchLimits) -> Option<Moment> {
        Some(*self.since.values().min()? + limits.background_ceiling?)
    }

    /// Starts the clock of each new piece of `background`, and takes the abandoned pieces out of it.
    pub fn track(&mut self, background: &mut Background, now: Now) {
        let steady = now.steady;
        let tasks = background
            .tasks
            .iter()
            .map(|task| (format!("{TASK}{}", task.id), steady));
        let wakeup = (background.wakeup_at)
            .map(|at| (format!("{WAKEUP}{at}"), now.steady_at(at).max(steady)));
        let mut since: BTreeMap<String, Moment> = tasks
            .chain((background.subagents > 0).then(|| (SUBAGENTS.into(), steady)))
            .chain(background.resume_expected.then(|| (RESUME.into(), steady)))
            .chain(wakeup)
            .collect();
        self.abandoned.retain(|name| since.remove(name).is_some());
        for (name, first_seen) in &mut since {
            *first_seen = self.since.get(name).copied().unwrap_or(*first_seen);
        }
        self.since = since;
        self.leave_out_abandoned(background);
    }

    /// Removes the pieces that are at least `ceiling` old from `background`. Returns each piece's
    /// name, and its `Task` if it is a task.
    pub fn abandon_overdue(
        &mut self,
        background: &mut Background,
        ceiling: Duration,
        now: Moment,
    ) -> Vec<(String, Option<Task>)> {
        let mut overdue = Vec::new();
        for (name, _) in self
            .since
            .extract_if(.., |_, since| *since + ceiling <= now)
        {
            let mut tasks = background.tasks.iter();
            let task = tasks.find(|task| name.strip_prefix(TASK) == Some(&task.id));
            overdue.push((name.clone(), task.cloned()));
            self.abandoned.insert(name);
        }
        self.leave_out_abandoned(background);
        overdue
    }

    fn leave_out_abandoned(&self, background: &mut Background) {
        let is_abandoned = |name: &str| self.abandoned.contains(name);
        background
            .tasks
            .retain(|task| !is_abandoned(&format!("{TASK}{}", task.id)));
        background
            .wakeup_at
            .take_if(|at| is_abandoned(&format!("{WAKEUP}{at}")));
        background.resume_expected &= !is_abandoned(RESUME);
        if is_abandoned(SUBAGENTS) {
            background.subagents = 0;
        }
    }
}
