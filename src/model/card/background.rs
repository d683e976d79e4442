//! Work that goes on after a turn: what a script says of it, and how long it may last.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Card, State};
use crate::model::agent::{
    AgentKind, Background, Cause, Ending, EntryKind, HostOrder, RequestKind, Snapshot,
};
use crate::model::delivery::notification::Occasion;
use crate::model::limits::WatchLimits;
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::model::time::{Moment, format_duration};

/// What `stib report` reads. A key that is given replaces its last value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    pub state: Option<State>,
    /// With `waiting_quota`.
    pub resets_at: Option<Timestamp>,
    /// With `waiting_quota`.
    pub cause: Option<Cause>,
    pub background: Option<Background>,
}

/// The state that a script has reported.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    /// It outlasts the program, until a person's message comes.
    pub waiting: Option<RequestKind>,
    /// How this turn counts as having ended, whatever the exit status.
    pub ending: Option<Ending>,
}

/// Since when each piece of background work has been going on, by a name of Stib's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ages {
    since: BTreeMap<String, Moment>,
    /// Not counted again, for as long as the agent goes on naming it.
    abandoned: BTreeSet<String>,
}

const TASK: &str = "task ";
const SUBAGENTS: &str = "the sub-agents";
const RESUME: &str = "the expected resume";
const WAKEUP: &str = "the wakeup due at ";

impl Ages {
    pub fn due(&self, limits: &WatchLimits) -> Option<Moment> {
        Some(*self.since.values().min()? + limits.background_ceiling?)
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

impl Card {
    pub fn report(&mut self, report: Report, step: &mut Step) -> Result<(), Refusal> {
        if self.setup.agent.kind != AgentKind::Command {
            return Err(Refusal::Invalid(format!(
                "Stib learns the state of {} by itself. `stib report` is for the `command` agent",
                self.setup.agent.name
            )));
        }
        if let Some(state) = report.state {
            self.report_state(state, report.cause, report.resets_at, step)?;
        }
        let has_host = self
            .progress
            .host
            .as_ref()
            .is_some_and(|host| !host.leaving);
        if let Some(background) = report.background.filter(|_| has_host) {
            let snapshot = Snapshot {
                background,
                ..Snapshot::default()
            };
            self.set_background(snapshot.made_safe().background, step);
        }
        Ok(())
    }

    fn report_state(
        &mut self,
        state: State,
        cause: Option<Cause>,
        resets_at: Option<Timestamp>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let reason = || "reported by the agent".to_owned();
        let (waiting, ending) = match state {
            State::WaitingInput => (Some(RequestKind::Question), None),
            State::WaitingPlan => (Some(RequestKind::Plan), None),
            State::WaitingQuota => {
                // A script that asks Stib to wait knows its model better than Stib does.
                self.progress.lacks_first_answer = false;
                let reason = reason();
                let ending = match cause {
                    None | Some(Cause::Quota) => Ending::Quota { reason, resets_at },
                    Some(cause) => Ending::Outage { cause, reason },
                };
                (None, Some(ending))
            }
            State::WaitingFreshSession => (None, Some(Ending::ContextFull(reason()))),
            State::Running | State::Idle | State::Success | State::Error => (None, None),
            State::Deferred => {
                return Err(Refusal::Invalid(
                    "only Stib defers a card. Report waiting_quota with resetsAt instead".into(),
                ));
            }
        };
        let before = std::mem::replace(&mut self.progress.reported, Reported { waiting, ending });
        if waiting.is_some() && waiting != before.waiting {
            self.progress.requests_made += 1;
            let text = format!("The agent is {state}. To go on: stib send {} TEXT", self.id);
            step.transcribe(EntryKind::Request, text.clone());
            self.notify(Occasion::NeedsAnswer, text, step);
        }
        Ok(())
    }

    pub fn set_background(&mut self, mut background: Background, step: &Step) {
        let now = step.now.steady;
        let tasks = background
            .tasks
            .iter()
            .map(|task| (format!("{TASK}{}", task.id), now));
        let mut since: BTreeMap<String, Moment> = tasks
            .chain((background.subagents > 0).then(|| (SUBAGENTS.into(), now)))
            .chain(background.resume_expected.then(|| (RESUME.into(), now)))
            .chain(
                background
                    .wakeup_at
                    .map(|at| (format!("{WAKEUP}{at}"), step.now.steady_at(at).max(now))),
            )
            .collect();
        let ages = &mut self.progress.ages;
        ages.abandoned.retain(|name| since.remove(name).is_some());
        for (name, first_seen) in &mut since {
            *first_seen = ages.since.get(name).copied().unwrap_or(*first_seen);
        }
        ages.since = since;
        ages.leave_out_abandoned(&mut background);
        self.progress.background = background;
    }

    /// Abandons the work that has outlasted the ceiling, so that the card can settle. Returns
    /// each piece of it in words.
    pub fn attend_background(&mut self, step: &mut Step) -> Vec<String> {
        let (progress, now) = (&mut self.progress, step.now.steady);
        let Some(ceiling) = step.limits.watches.background_ceiling else {
            return Vec::new();
        };
        let (ages, mut abandoned) = (&mut progress.ages, Vec::new());
        for (name, _) in ages
            .since
            .extract_if(.., |_, since| *since + ceiling <= now)
        {
            step.transcribe(
                EntryKind::Note,
                format!("abandoned {name} after {}", format_duration(ceiling)),
            );
            if let (Some(task), Some(host)) = (name.strip_prefix(TASK), &progress.host) {
                step.effects.push(Effect::Order(
                    host.worker,
                    HostOrder::Abandon { task: task.into() },
                ));
            }
            let mut tasks = progress.background.tasks.iter();
            let task = tasks.find(|task| name.strip_prefix(TASK) == Some(&task.id));
            abandoned
                .push(task.map_or(name.clone(), |task| format!("{name}: {}", task.description)));
            ages.abandoned.insert(name);
        }
        ages.leave_out_abandoned(&mut progress.background);
        abandoned
    }
}
