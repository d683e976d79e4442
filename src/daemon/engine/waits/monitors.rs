//! Monitors: the calls on them, and starting and recording their runs.

use crate::api::replies::{ChangeKind, MonitorRemoved};
use crate::api::workers::{Down, Job, Whereabouts};
use crate::daemon::engine::callers::{audience, environment_for};
use crate::daemon::engine::calls::{Reply, reply};
use crate::daemon::engine::waiters::{Added, Awaited};
use crate::daemon::engine::workers::{Duty, Worker};
use crate::daemon::engine::{CallId, Engine, Output};
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::ids::{WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::time::{Moment, millis};
use crate::model::wait::WaitKind;
use crate::model::wait::command::{Monitor, MonitorSpec};
use crate::model::wait::run::{Exit, RunReport};
use crate::model::wait::schedule::{PastRun, Phase};
use crate::store::StoreError;

impl Engine {
    pub(crate) fn add_monitor(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        mut spec: MonitorSpec,
    ) -> Reply {
        let (loaded, project) = self.manageable(caller, card)?;
        self.check_storage(loaded.card.owner)?;
        spec.environment = environment_for(caller, &loaded.card, spec.environment);
        let patience = spec.timeout(&self.limits.monitors) + self.limits.monitors.first_run_margin;
        let audience = audience(caller, &loaded.card);
        let (id, card) = self.apply(loaded, |card, step| {
            let id = card.add_monitor(spec, audience, &project, step)?;
            if caller.own_card().is_some() {
                card.note_own_monitor(id);
            }
            Ok(id)
        })?;
        tracing::info!(
            card = card.id.0,
            monitor = id.0,
            "card {}: monitor {id} armed",
            card.id
        );
        let awaited = Awaited::FirstRun(Added {
            monitor: id,
            description: card.monitor(id)?.description.clone(),
            same_as: card.monitor_like(id),
        });
        self.waiters.add(call, (card.id, caller), awaited);
        self.waiters.set_deadline(call, self.now.steady + patience);
        Ok(None)
    }

    pub(crate) fn show_monitor(&self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let card = self.card_with(caller, card, (WaitKind::Monitor, id))?.card;
        reply(self.monitor_detail(&card, card.monitor(id)?))
    }

    pub(crate) fn remove_monitor(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        id: WaitId,
    ) -> Reply {
        let loaded = self.card_with(caller, card, (WaitKind::Monitor, id))?;
        self.check_manages(caller, &loaded.card)?;
        let runner = self.schedule.slot(id).and_then(|slot| slot.runner);
        let (dropped_events, _) = self.apply(loaded, |card, step| card.remove_monitor(id, step))?;
        self.reply_once_gone(
            call,
            runner.into_iter().collect(),
            MonitorRemoved { id, dropped_events },
        )
    }

    /// Brings the schedule in line with a card's monitors.
    pub(crate) fn reschedule(&mut self, card: &Card, before: &[Monitor]) {
        for ended in before.iter().filter(|old| card.monitor(old.id).is_err()) {
            tracing::info!(
                card = card.id.0,
                monitor = ended.id.0,
                "card {}: monitor {} ended",
                card.id,
                ended.id
            );
            self.pending
                .outputs
                .extend(self.schedule.remove(ended.id).map(Output::Dismiss));
            self.waiters
                .hurry_first_run(card.id, ended.id, self.now.steady);
        }
        for monitor in &card.monitors {
            self.schedule.keep(
                monitor.id,
                (card.owner, card.id),
                monitor.spec.interval(),
                monitor.paused,
            );
        }
    }

    pub(crate) fn start_runs(&mut self) -> Result<(), StoreError> {
        if !self.schedule.unstored.is_empty() && self.has_room() {
            for (id, report) in std::mem::take(&mut self.schedule.unstored) {
                self.store_run(id, self.now.steady, report.made_safe())?;
            }
        }
        for overdue in self.schedule.advance(self.now.steady) {
            let runner = self.schedule.slot(overdue).and_then(|slot| slot.runner);
            self.pending.outputs.extend(runner.map(Output::Dismiss));
            self.schedule.set_runner(overdue, None);
            // The daemon's clock goes on in a suspend, while the runner stands still.
            if !self.schedule.run_again(overdue, self.now.steady) {
                self.finish_run(overdue, RunReport::without_output(Exit::RunnerLost))?;
            }
        }
        while self.schedule.could_start(&self.limits.monitors)
            && self.has_room()
            && let Some(id) = self
                .schedule
                .start_next(self.now.steady, &self.limits.monitors)
            && let Some(slot) = self.schedule.slot(id)
        {
            let (of, runner) = ((slot.owner, slot.card), slot.runner);
            let is_outdated = slot.is_runner_outdated;
            if self.store.queued_bytes(slot.owner)? > self.limits.people.stored_bytes {
                let why = "its owner's cards hold too many undelivered events".into();
                self.finish_run(id, RunReport::without_output(Exit::CannotStart(why)))?;
            } else if let Some(runner) = runner.filter(|_| !is_outdated) {
                self.send_job(id, runner)?;
            } else {
                self.pending.outputs.extend(runner.map(Output::Dismiss));
                let runner = self.ids.worker();
                self.schedule.set_runner(id, Some(runner));
                self.launch(Worker::new(Duty::Runner(id), runner, of));
            }
        }
        Ok(())
    }

    /// Whether a run of this monitor is under way, and is this runner's.
    pub(crate) fn is_running(&self, id: WaitId, runner: WorkerId) -> bool {
        let slot = self.schedule.slot(id);
        slot.is_some_and(|slot| {
            slot.runner == Some(runner) && matches!(slot.phase, Phase::Running { .. })
        })
    }

    pub(crate) fn send_job(&mut self, id: WaitId, runner: WorkerId) -> Result<(), StoreError> {
        let card = self
            .schedule
            .slot(id)
            .ok_or(StoreError::Missing("monitor"))?
            .card;
        let card = self.load(card)?.card;
        let project = self.store.project(card.project)?;
        // Loading the card may have set the monitor's row aside. This batch then ends its runner.
        let Ok(Monitor { spec, .. }) = card.monitor(id) else {
            return Ok(());
        };
        let job = Job {
            command: spec.command.clone(),
            whereabouts: Whereabouts {
                directory: spec.directory.clone(),
                substitutes: card.substitutes(&spec.directory, &project),
                roots: card.roots(&project),
                fallback: project.path_for(card.owner).into(),
            },
            environment: spec.environment.clone(),
            pattern: spec.pattern.clone(),
            is_compared: spec.on_change,
            timeout_ms: millis(spec.timeout(&self.limits.monitors)),
        };
        self.output(Output::Send(runner, Down::Run(job)));
        self.announce(&card, ChangeKind::Card);
        Ok(())
    }

    pub(crate) fn finish_run(&mut self, id: WaitId, report: RunReport) -> Result<(), StoreError> {
        let Some((slot, Phase::Running { since, .. })) =
            self.schedule.slot(id).map(|slot| (slot, slot.phase))
        else {
            return Ok(());
        };
        if report.was_suspended {
            let loaded = self.load(slot.card)?;
            let has_failed = |monitor: &Monitor| !monitor.spec.counts_as_success(&report.exit);
            if loaded.card.monitor(id).is_ok_and(has_failed)
                && self.schedule.run_again(id, self.now.steady)
            {
                let recorded =
                    self.update(loaded, |card, step| card.record_cut_run(id, report, step));
                return recorded.map(drop);
            }
        }
        self.store_run(id, since, report)
    }

    fn store_run(
        &mut self,
        id: WaitId,
        since: Moment,
        report: RunReport,
    ) -> Result<(), StoreError> {
        let Some(slot) = self.schedule.slot(id) else {
            return Ok(());
        };
        let follows_quiet_run = slot.runs.front().is_some_and(|run| run.lines == 0);
        let loaded = self.load(slot.card)?;
        let adder = self.waiters.take_first_run(loaded.card.id, id);
        if let Some((call, _)) = &adder
            && let Some(refusal) = self.refusal_for(&loaded.card, id, &report.exit)?
        {
            self.update(loaded, |card, _| {
                card.monitors.retain(|monitor| monitor.id != id)
            })?;
            self.output(Output::Reply(*call, Err(refusal)));
            return Ok(());
        }

        let earlier_failure = loaded
            .card
            .monitor(id)
            .ok()
            .and_then(|monitor| monitor.memory.failure.clone());
        let stderr = report.stderr.clone();
        let (verdict, card) = self.update(loaded, |card, step| {
            card.record_run(id, report, follows_quiet_run, step)
        })?;
        self.announce(&card, ChangeKind::Card);
        if verdict.failure != earlier_failure {
            let news = verdict
                .failure
                .as_ref()
                .map_or("recovered".into(), |exit| format!("failed: {exit}"));
            tracing::info!(
                card = card.id.0,
                monitor = id.0,
                "card {}: monitor {id} {news}",
                card.id
            );
        }
        let run = PastRun {
            started: since,
            took: self.now.steady - since,
            failure: verdict.failure.clone(),
            lines: verdict.lines,
        };
        if let Some((call, added)) = adder {
            self.answer_adder(call, &card, added, Some((verdict, stderr.clone())));
        }
        let leaving =
            self.schedule
                .finish(id, (run, stderr), self.now.steady, &self.limits.monitors);
        self.pending.outputs.extend(leaving.map(Output::Dismiss));
        Ok(())
    }

    /// Only a runner sees where a link leads, or compiles a pattern. So these refusals come after
    /// the monitor was stored.
    fn refusal_for(
        &self,
        card: &Card,
        id: WaitId,
        exit: &Exit,
    ) -> Result<Option<Refusal>, StoreError> {
        Ok(match (exit, card.monitor(id)) {
            (Exit::OutsideCard, Ok(monitor)) => Some(Refusal::CwdOutsideCard {
                directory: monitor.spec.directory.clone(),
                home: self
                    .store
                    .project(card.project)?
                    .path_for(card.owner)
                    .into(),
            }),
            (Exit::PatternInvalid(why), _) => Some(Refusal::PatternInvalid(why.clone())),
            _ => None,
        })
    }
}
