//! A script's reports of its state and usage, and the time limit on work that outlasts a turn.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Card, State};
use crate::model::agent::{
    AgentKind, Background, Cause, Ending, EntryKind, HostOrder, RequestKind, Snapshot, Usage,
};
use crate::model::delivery::notification::NotificationKind;
use crate::model::refusal::Refusal;
use crate::model::step::Step;
use crate::model::time::format_duration;

/// The input of `stib report`. Each key that is given replaces its previous value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Report {
    pub state: Option<State>,
    /// With `waiting_quota`.
    pub resets_at: Option<Timestamp>,
    /// With `waiting_quota`.
    pub cause: Option<Cause>,
    pub background: Option<Background>,
    /// What this turn has used.
    pub usage: Option<Usage>,
}

impl Card {
    pub fn report(&mut self, report: Report, step: &mut Step) -> Result<(), Refusal> {
        if self.setup.agent.kind != AgentKind::Command {
            return Err(Refusal::ReportUnsupported(self.setup.agent.name.clone()));
        }
        if let Some(state) = report.state {
            self.report_state(state, report.cause, report.resets_at, step)?;
        }
        if let Some(usage) = report.usage {
            self.report_usage(usage);
        }
        if let Some(background) = report.background.filter(|_| self.has_active_host()) {
            let snapshot = Snapshot {
                background,
                ..Snapshot::default()
            };
            self.set_background(snapshot.sanitized().background, step);
        }
        Ok(())
    }

    /// Each figure that is given replaces the one that was given for the same turn.
    fn report_usage(&mut self, given: Usage) {
        let progress = &mut self.progress;
        let earlier = match progress.reported.usage {
            (turn, usage) if turn == progress.last_turn => usage,
            _ => Usage::default(),
        };
        let of_turn = given.or(earlier);
        progress.usage = progress.usage.minus(earlier).plus(of_turn);
        progress.reported.usage = (progress.last_turn, of_turn);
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
                // A script that asks to wait is believed, even if its model has never answered.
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
        self.progress.reported.ending = ending;
        let before = std::mem::replace(&mut self.progress.reported.waiting, waiting);
        if waiting.is_some() && waiting != before {
            self.progress.requests_made += 1;
            let text = format!("The agent is {state}. To go on: stib send {} TEXT", self.id);
            step.transcribe(EntryKind::Request, text.clone());
            self.notify(NotificationKind::NeedsAnswer, text, step);
        }
        Ok(())
    }

    pub fn set_background(&mut self, mut background: Background, step: &Step) {
        self.progress.ages.track(&mut background, step.now);
        self.progress.background = background;
    }

    /// Abandons work older than `background_ceiling`, so that the card can settle. Returns a
    /// description of each abandoned piece.
    pub fn abandon_overdue_background(&mut self, step: &mut Step) -> Vec<String> {
        let (progress, now) = (&mut self.progress, step.now.steady);
        let Some(ceiling) = step.limits.watches.background_ceiling else {
            return Vec::new();
        };
        let mut abandoned = Vec::new();
        for (name, task) in progress
            .ages
            .abandon_overdue(&mut progress.background, ceiling, now)
        {
            step.note(format!(
                "abandoned {name} after {}",
                format_duration(ceiling)
            ));
            if let (Some(task), Some(host)) = (&task, &progress.host) {
                let order = HostOrder::Abandon {
                    task: task.id.clone(),
                };
                step.order(host.worker, order);
            }
            abandoned
                .push(task.map_or(name.clone(), |task| format!("{name}: {}", task.description)));
        }
        abandoned
    }
}
