//! Starting monitors' runs, and recording them.

use serde_json::Value;

use super::log_wait;
use crate::api::replies::ChangeKind;
use crate::api::workers::{Down, RunDirectories, RunOrder};
use crate::daemon::engine::Engine;
use crate::daemon::engine::calls::held_replies::FirstLook;
use crate::daemon::engine::workers::{Worker, WorkerKind};
use crate::model::card::Card;
use crate::model::ids::{WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::time::{Moment, millis};
use crate::model::wait::command::Monitor;
use crate::model::wait::exit::Exit;
use crate::model::wait::run::RunReport;
use crate::model::wait::schedule::{PastRun, Phase};
use crate::model::wait::{Wait, WaitEnd};
use crate::store::StoreError;

impl Engine {
    pub(crate) fn start_runs(&mut self) -> Result<(), StoreError> {
        if !self.schedule.unstored.is_empty() && self.has_room() {
            for (id, report) in std::mem::take(&mut self.schedule.unstored) {
                self.store_run(id, self.now.steady, report.sanitized())?;
            }
        }
        for overdue in self.schedule.advance(self.now.steady) {
            let runner = self
                .schedule
                .get(overdue)
                .and_then(|scheduled| scheduled.runner);
            self.batch.outputs.dismiss(runner);
            self.schedule.set_runner(overdue, None);
            // The run may only look overdue: the daemon's clock advances during a suspend.
            if !self.schedule.run_again(overdue, self.now.steady) {
                self.finish_run(overdue, RunReport::without_output(Exit::RunnerLost))?;
            }
        }
        while self.schedule.could_start(&self.limits.monitors)
            && self.has_room()
            && let Some(id) = self
                .schedule
                .start_next(self.now.steady, &self.limits.monitors)
            && let Some(scheduled) = self.schedule.get(id)
        {
            let (of, runner) = ((scheduled.owner, scheduled.card), scheduled.runner);
            let is_outdated = scheduled.is_runner_outdated;
            if self.store.queued_bytes(scheduled.owner)? > self.limits.people.stored_bytes {
                let why = "its owner's cards hold too many undelivered events".into();
                self.finish_run(id, RunReport::without_output(Exit::CannotStart(why)))?;
            } else if let Some(runner) = runner.filter(|_| !is_outdated) {
                self.send_run_order(id, runner)?;
            } else {
                self.batch.outputs.dismiss(runner);
                let runner = self.ids.worker();
                self.schedule.set_runner(id, Some(runner));
                self.workers.launch(
                    Worker::new(WorkerKind::Runner(id), runner, of),
                    &mut self.batch.outputs,
                );
            }
        }
        Ok(())
    }

    pub(crate) fn send_run_order(
        &mut self,
        id: WaitId,
        runner: WorkerId,
    ) -> Result<(), StoreError> {
        let scheduled = self.schedule.get(id);
        let card = scheduled.ok_or(StoreError::Missing("monitor"))?.card;
        let card = self.store.existing_card(card)?.card;
        let project = self.store.project(card.project)?;
        // Loading the card may have set the monitor's row aside. This batch then ends its runner.
        let Some(monitor) = card.waits.get(id).and_then(Wait::monitor) else {
            return Ok(());
        };
        let order = RunOrder {
            command: monitor.options.command.clone(),
            directories: RunDirectories {
                directory: monitor.directory.clone(),
                substitutes: card.substitutes(&monitor.directory, &project),
                roots: card.roots(&project),
                fallback: project.path_for(card.owner).into(),
            },
            environment: monitor.environment.clone(),
            pattern: monitor.options.pattern.clone(),
            is_compared: monitor.options.on_change,
            timeout_ms: millis(monitor.options.timeout(&self.limits.monitors)),
        };
        self.batch.outputs.send(runner, Down::Run(order));
        self.feed.announce(&card, ChangeKind::Card);
        Ok(())
    }

    pub(crate) fn finish_run(&mut self, id: WaitId, report: RunReport) -> Result<(), StoreError> {
        let Some((scheduled, Phase::Running { since, .. })) = self
            .schedule
            .get(id)
            .map(|scheduled| (scheduled, scheduled.phase))
        else {
            return Ok(());
        };
        if report.was_suspended {
            let stored = self.store.existing_card(scheduled.card)?;
            let has_failed = |monitor: &Monitor| !monitor.options.counts_as_success(&report.exit);
            let monitor = stored.card.waits.get(id).and_then(Wait::monitor);
            if monitor.is_some_and(has_failed) && self.schedule.run_again(id, self.now.steady) {
                let recorded = self.update(stored, |card, step| {
                    card.record_interrupted_run(id, report, step)
                });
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
        let Some(scheduled) = self.schedule.get(id) else {
            return Ok(());
        };
        let follows_quiet_run = scheduled.runs.front().is_some_and(|run| run.lines == 0);
        let stored = self.store.existing_card(scheduled.card)?;
        let Some(wait) = stored.card.waits.get(id).cloned() else {
            return Ok(());
        };
        let mut arming = self.held_calls.take_arming(stored.card.id, id);
        if let Some((call, _)) = &arming
            && let Some(refusal) = self.refusal_for(&stored.card, &wait, &report.exit)?
        {
            self.cancel(stored, [id], "the monitor was refused")?;
            self.batch.outputs.refuse(*call, refusal);
            return Ok(());
        }
        let success = wait
            .monitor()
            .and_then(|monitor| report.success_event(&monitor.options));
        if let Some(text) = success
            && let Some(arming) = arming.take()
        {
            let ((), card) = self.update(stored, |card, step| {
                card.waits.end(id, WaitEnd::Fired(Value::Null), step)
            })?;
            return self.answer_arming(arming, &card, FirstLook::Holds(text));
        }
        let earlier_failure = wait
            .monitor()
            .and_then(|monitor| monitor.memory.failure.clone());
        let stderr = report.stderr.clone();
        let (outcome, card) = self.update(stored, |card, step| {
            card.record_run(id, report, follows_quiet_run, step)
        })?;
        self.feed.announce(&card, ChangeKind::Card);
        let failure = outcome.failure.as_ref().filter(|_| !outcome.is_not_yet);
        if failure != earlier_failure.as_ref() {
            let news = failure.map_or("recovered".into(), |exit| format!("failed: {exit}"));
            log_wait(card.id, &wait, &news);
        }
        let run = PastRun {
            started: since,
            took: self.now.steady - since,
            failure: outcome.failure.clone(),
            is_not_yet: outcome.is_not_yet,
            lines: outcome.lines,
        };
        if let Some(arming) = arming {
            self.answer_arming(arming, &card, FirstLook::Run(outcome, stderr.clone()))?;
        }
        let leaving =
            self.schedule
                .finish(id, (run, stderr), self.now.steady, &self.limits.monitors);
        self.batch.outputs.dismiss(leaving);
        Ok(())
    }

    /// The refusal that a first run's exit implies. Only a runner resolves links and compiles
    /// patterns, so these refusals come after the monitor was stored.
    fn refusal_for(
        &self,
        card: &Card,
        wait: &Wait,
        exit: &Exit,
    ) -> Result<Option<Refusal>, StoreError> {
        Ok(match (exit, wait.monitor()) {
            (Exit::OutsideCard, Some(monitor)) => {
                Some(card.outside_refusal(&monitor.directory, &self.store.project(card.project)?))
            }
            (Exit::PatternInvalid(why), _) => Some(Refusal::PatternInvalid(why.clone())),
            _ => None,
        })
    }
}
