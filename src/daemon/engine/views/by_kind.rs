//! Monitors, card watches and Actions watches, each in the form of its own calls. A view is `None`
//! for a wait of another kind.

use serde_json::json;

use super::Views;
use crate::api::by_kind::{
    ActionsView, Activity, MonitorDetail, MonitorView, RunStatus, RunView, WaitsByKind, WatchView,
};
use crate::model::card::Card;
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::model::time::millis;
use crate::model::wait::Wait;
use crate::model::wait::command::Monitor;
use crate::model::wait::exit::Exit;
use crate::model::wait::family::Family;
use crate::model::wait::health::Failing;
use crate::model::wait::schedule::{PastRun, Phase};
use crate::model::wait::source::{SourceProgress, SourceWait};
use crate::store::StoreError;

impl Views<'_> {
    pub fn waits_by_kind(&self, card: &Card) -> Result<WaitsByKind, StoreError> {
        let mut lists = WaitsByKind::default();
        for wait in card.waits.iter() {
            match wait.trigger.family() {
                Family::Monitor => lists.monitors.extend(self.monitor(card, wait)),
                Family::CardWatch => lists.watches.extend(self.card_watch(card, wait)?),
                Family::Actions => lists.actions.extend(self.actions_watch(card, wait)?),
                Family::When | Family::Job | Family::PullRequest => {
                    lists.others.push(self.wait(card, wait)?)
                }
            }
        }
        Ok(lists)
    }

    pub fn card_watch(&self, card: &Card, wait: &Wait) -> Result<Option<WatchView>, StoreError> {
        let Some(watch) = wait.card_watch() else {
            return Ok(None);
        };
        Ok(Some(WatchView {
            id: wait.id,
            card: card.id,
            target: watch.target,
            target_state: self.store.state(watch.target)?,
            until: watch.until,
            description: wait.description.clone(),
            created_at: wait.armed_at,
            expires_at: self.expires_at(wait),
            fires_at: (watch.fires_at(&self.limits.watches)).map(|at| self.now.wall_at(at)),
        }))
    }

    pub fn actions_watch(
        &self,
        card: &Card,
        wait: &Wait,
    ) -> Result<Option<ActionsView>, StoreError> {
        let Some(SourceWait { plan, .. }) = wait
            .source()
            .filter(|source| source.plan.family == Family::Actions)
        else {
            return Ok(None);
        };
        let SourceProgress {
            mut summary,
            mut details,
            changed_at,
            ..
        } = self.store.source_progress(wait.id)?;
        // Watches that share a poller may know its commit by different branches.
        if let Some(target) = details.get_mut("target") {
            *target = plan.condition.as_str().into();
        }
        if let Some(Failing { trouble, .. }) = &wait.failing {
            // A poller that is not running cannot have put the trouble in its own status.
            if details["trouble"] != trouble.text {
                summary = shorten(&trouble.text, LABEL_CHARS);
            }
            if !details.is_object() {
                details = json!({});
            }
            (details["trouble"], details["failingSince"]) =
                (json!(trouble.text), json!(trouble.since));
        }
        Ok(Some(ActionsView {
            watch_id: wait.id.as_actions_id(),
            card: card.id,
            target_key: plan.key.clone(),
            description: wait.description.clone(),
            input: plan.spec["input"].clone(),
            started_at: wait.armed_at,
            expires_at: self.expires_at(wait),
            changed_at,
            summary,
            details,
        }))
    }

    pub(super) fn monitor(&self, card: &Card, wait: &Wait) -> Option<MonitorView> {
        let Monitor {
            options, directory, ..
        } = wait.monitor()?;
        let scheduled = self.schedule.get(wait.id);
        let (activity, next_run) = match scheduled.map(|scheduled| scheduled.phase) {
            Some(Phase::Running { .. }) => (Activity::Running, None),
            _ if wait.paused => (Activity::Paused, None),
            Some(Phase::Sleeping { until }) => (Activity::Sleeping, Some(until)),
            _ => (Activity::Queued, Some(self.now.steady)),
        };
        Some(MonitorView {
            id: wait.id,
            card: card.id,
            description: wait.description.clone(),
            command: options.command.clone(),
            interval_ms: options.interval_ms,
            directory: directory.clone(),
            allow_unsandboxed: options.allow_unsandboxed,
            ok_exit: options.ok_exit.clone(),
            on_change: options.on_change,
            pattern: options.pattern.clone(),
            once: options.once,
            until_success: options.until_success,
            created_at: wait.armed_at,
            expires_at: self.expires_at(wait),
            activity,
            last_run: scheduled
                .and_then(|scheduled| scheduled.runs.front())
                .map(|run| self.run_view(run)),
            next_run_at: next_run.map(|at| self.now.wall_at(at)),
            queued_events: card.outbox.events_of(wait.id),
        })
    }

    pub fn monitor_detail(&self, card: &Card, wait: &Wait) -> Option<MonitorDetail> {
        let scheduled = self.schedule.get(wait.id);
        Some(MonitorDetail {
            monitor: self.monitor(card, wait)?,
            runs: scheduled
                .iter()
                .flat_map(|scheduled| &scheduled.runs)
                .map(|run| self.run_view(run))
                .collect(),
            stderr: scheduled
                .map(|scheduled| scheduled.stderr.clone())
                .unwrap_or_default(),
        })
    }

    fn run_view(&self, run: &PastRun) -> RunView {
        RunView {
            started_at: self.now.wall_at(run.started),
            duration_ms: millis(run.took),
            status: match (run.is_not_yet, &run.failure) {
                (true, _) => RunStatus::Pending,
                (false, None) => RunStatus::Success,
                (false, Some(_)) => RunStatus::Failure,
            },
            error: run_error(run.failure.as_ref(), run.is_not_yet),
            lines: run.lines,
        }
    }
}

/// The `error` of a run in the public interface.
pub fn run_error(failure: Option<&Exit>, is_not_yet: bool) -> Option<String> {
    match (failure, is_not_yet) {
        (Some(exit), true) => Some(format!("not yet ({exit})")),
        (None, true) => Some("not yet (no line matches)".into()),
        (failure, false) => failure.map(Exit::to_string),
    }
}
