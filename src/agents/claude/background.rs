//! The work that Claude Code continues after a turn: tasks, sub-agents and wakeups.

use jiff::Timestamp;
use serde_json::Value;

use crate::agents::protocol::json::{list, text};
use crate::model::agent::{Background, Task};

#[derive(Default)]
pub struct Tasks {
    /// The ids of the tasks that count as work. Claude takes a turn when one of them ends.
    awaited: Vec<String>,
    abandoned: Vec<String>,
}

impl Tasks {
    /// Replaces the known tasks with Claude's full list of running ones.
    pub fn replace(&mut self, running: &Value, background: &mut Background) {
        let id = |task: &Value| text(&task["task_id"]).to_owned();
        let ids: Vec<String> = list(running).map(id).collect();
        // The list is already empty just before the turn in which Claude reads the outcome.
        background.resume_expected |= self.awaited.iter().any(|old| !ids.contains(old));
        self.abandoned.retain(|old| ids.contains(old));

        let work = list(running)
            .filter(|task| task["ambient"] != true && !self.abandoned.contains(&id(task)));
        self.awaited = work.clone().map(id).collect();
        background.tasks = work
            .filter(|task| task["task_type"] != "local_agent")
            .map(|task| Task {
                id: id(task),
                description: text(&task["description"]).into(),
            })
            .collect();
        background.subagents = self.awaited.len() - background.tasks.len();
    }

    /// Stops waiting for a task. No turn follows the end of a task that was told to stop.
    pub fn abandon(&mut self, id: &str, background: &mut Background) {
        self.awaited.retain(|other| other != id);
        background.tasks.retain(|task| task.id != id);
        self.abandoned.push(id.into());
    }
}

/// The earliest of the wakeups and crons that a Stop hook lists.
pub fn next_wakeup(hook_input: &Value) -> Option<Timestamp> {
    let time = |value: &Value| match value.as_i64() {
        Some(millis) => Timestamp::from_millisecond(millis).ok(),
        None => text(value).parse().ok(),
    };
    let crons = list(&hook_input["session_crons"]);
    crons.filter_map(|cron| time(&cron["next_fire_at"])).min()
}
