//! Waits as the public interface shows them.

use crate::api::replies::{
    ActionsView, Activity, MonitorDetail, MonitorView, RunStatus, RunView, Waits, WatchView,
};
use crate::daemon::engine::Engine;
use crate::model::card::Card;
use crate::model::time::millis;
use crate::model::wait::card_watch::Watch;
use crate::model::wait::command::Monitor;
use crate::model::wait::schedule::{PastRun, Phase};
use crate::model::wait::source::{ActionsWatch, watch_id};
use crate::store::StoreError;

impl Engine {
    pub(crate) fn waits(&self, card: &Card) -> Result<Waits, StoreError> {
        let watches = card
            .watches
            .iter()
            .map(|watch| self.watch_view(card, watch));
        let actions = card
            .actions
            .iter()
            .map(|watch| self.actions_view(card, watch));
        Ok(Waits {
            monitors: card
                .monitors
                .iter()
                .map(|monitor| self.monitor_view(card, monitor))
                .collect(),
            watches: watches.collect::<Result<_, _>>()?,
            actions: actions.collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn watch_view(&self, card: &Card, watch: &Watch) -> Result<WatchView, StoreError> {
        Ok(WatchView {
            id: watch.id,
            card: card.id,
            target: watch.target,
            target_state: self.store.state(watch.target)?,
            until: watch.until,
            description: watch.description.clone(),
            created_at: watch.created_at,
            expires_at: watch.expires.map(|at| self.now.wall_at(at)),
            fires_at: watch
                .fires_at(&self.limits.watches)
                .map(|at| self.now.wall_at(at)),
        })
    }

    pub(crate) fn actions_view(
        &self,
        card: &Card,
        watch: &ActionsWatch,
    ) -> Result<ActionsView, StoreError> {
        let (progress, changed_at) = self.store.actions_progress(watch.id)?;
        Ok(ActionsView {
            watch_id: watch_id(watch.id),
            card: card.id,
            target_key: watch.spec.target_key.clone(),
            description: watch.spec.description.clone(),
            input: watch.spec.input.clone(),
            started_at: watch.started_at,
            changed_at,
            summary: progress.summary,
            details: progress.details,
        })
    }

    fn monitor_view(&self, card: &Card, monitor: &Monitor) -> MonitorView {
        let (spec, slot) = (&monitor.spec, self.schedule.slot(monitor.id));
        let (activity, next_run) = match slot.map(|slot| slot.phase) {
            Some(Phase::Running { .. }) => (Activity::Running, None),
            _ if monitor.paused => (Activity::Paused, None),
            Some(Phase::Sleeping { until }) => (Activity::Sleeping, Some(until)),
            _ => (Activity::Queued, Some(self.now.steady)),
        };
        MonitorView {
            id: monitor.id,
            card: card.id,
            description: monitor.description.clone(),
            command: spec.command.clone(),
            interval_ms: spec.interval_ms,
            directory: spec.directory.clone(),
            allow_unsandboxed: spec.allow_unsandboxed,
            ok_exit: spec.ok_exit.clone(),
            on_change: spec.on_change,
            pattern: spec.pattern.clone(),
            once: spec.once,
            created_at: monitor.created_at,
            expires_at: monitor.expires.map(|at| self.now.wall_at(at)),
            activity,
            last_run: slot
                .and_then(|slot| slot.runs.front())
                .map(|run| self.run_view(run)),
            next_run_at: next_run.map(|at| self.now.wall_at(at)),
            queued_events: card
                .outbox
                .undelivered()
                .get(&monitor.id)
                .map_or(0, |tally| tally.events),
        }
    }

    pub(crate) fn monitor_detail(&self, card: &Card, monitor: &Monitor) -> MonitorDetail {
        let slot = self.schedule.slot(monitor.id);
        MonitorDetail {
            monitor: self.monitor_view(card, monitor),
            runs: slot
                .iter()
                .flat_map(|slot| &slot.runs)
                .map(|run| self.run_view(run))
                .collect(),
            stderr: slot.map(|slot| slot.stderr.clone()).unwrap_or_default(),
        }
    }

    fn run_view(&self, run: &PastRun) -> RunView {
        RunView {
            started_at: self.now.wall_at(run.started),
            duration_ms: millis(run.took),
            status: run
                .failure
                .as_ref()
                .map_or(RunStatus::Success, |_| RunStatus::Failure),
            error: run.failure.as_ref().map(ToString::to_string),
            lines: run.lines,
        }
    }
}
