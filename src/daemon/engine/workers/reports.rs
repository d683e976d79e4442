//! Handling workers' connections, messages and exits.

use super::WorkerKind;
use super::one_shot::record_receipt;
use crate::api::workers::{Assignment, Down, Up};
use crate::daemon::engine::Engine;
use crate::model::card::progress::host::{HostIdentity, WorkerExit};
use crate::model::delivery::follow_up::compose_recap;
use crate::model::ids::{CardId, ProcessId, WorkerId};
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::model::wait::exit::Exit;
use crate::model::wait::run::RunReport;
use crate::store::{StoreError, StoredCard};

impl Engine {
    fn kind(&self, worker: WorkerId) -> Option<(WorkerKind, CardId)> {
        self.workers
            .get(worker)
            .map(|known| (known.kind, known.label.card))
    }

    /// The card, if this worker is still its host.
    fn card_hosted_by(
        &self,
        card: CardId,
        worker: WorkerId,
    ) -> Result<Option<StoredCard>, StoreError> {
        let is_host = |stored: &StoredCard| {
            let host = stored.card.progress.host.as_ref();
            host.is_some_and(|host| host.worker == worker)
        };
        Ok(self.store.card(card)?.filter(is_host))
    }

    pub(crate) fn worker_connected(
        &mut self,
        worker: WorkerId,
        process: ProcessId,
        nonce_hash: String,
    ) -> Result<(), StoreError> {
        self.workers.identify(worker, process, nonce_hash.clone());
        match self.kind(worker) {
            Some((WorkerKind::Runner(monitor), _)) if self.schedule.is_running(monitor, worker) => {
                return self.send_run_order(monitor, worker);
            }
            Some((WorkerKind::Host(project), card)) => {
                if let Some(stored) = self.card_hosted_by(card, worker)? {
                    let (setup, project) =
                        (stored.card.setup.clone(), self.store.project(project)?);
                    let assignment = Assignment {
                        card,
                        substitutes: stored.card.substitutes(&setup.directory, &project),
                        setup,
                        fallback: project.path_for(stored.card.owner).into(),
                        recap: compose_recap(&stored.card),
                        carried_over: stored.card.progress.carried_over.clone(),
                        is_new: stored.card.progress.turns_ended == 0,
                        conversation: stored.card.progress.conversation.clone(),
                    };
                    self.batch
                        .outputs
                        .send(worker, Down::Assign(Box::new(assignment)));
                    let boot = self.machine.boot.clone();
                    let identity = HostIdentity {
                        boot,
                        process,
                        nonce_hash,
                    };
                    return self
                        .update(stored, |card, step| card.host_connected(identity, step))
                        .map(drop);
                }
            }
            Some((WorkerKind::Job(id), _)) if self.job_connected(id, worker, process)? => {
                return Ok(());
            }
            Some((WorkerKind::Watcher(_), _)) if self.watcher_connected(worker)? => return Ok(()),
            Some((WorkerKind::OneShot, _))
                if self
                    .one_shot_tasks
                    .connected(worker, &mut self.batch.outputs) =>
            {
                return Ok(());
            }
            Some((WorkerKind::Listener(id), _)) if self.order_listener(id, worker)? => {
                return Ok(());
            }
            _ => {}
        }
        self.batch.outputs.dismiss([worker]);
        Ok(())
    }

    pub(crate) fn handle_worker_message(
        &mut self,
        worker: WorkerId,
        message: Up,
    ) -> Result<(), StoreError> {
        match (self.kind(worker), message) {
            (Some((WorkerKind::Runner(monitor), _)), Up::Ran(report))
                if self.schedule.is_running(monitor, worker) =>
            {
                self.finish_run(monitor, report.sanitized())
            }
            (Some((WorkerKind::Watcher(_), _)), Up::NextOrders) => self.send_next_orders(worker),
            (Some((WorkerKind::Job(id), _)), Up::JobOver) => {
                self.jobs.set_over(id);
                self.prompt_resend(worker, id)
            }
            (Some((WorkerKind::Job(id), _)), Up::LastLine(line)) => {
                self.jobs.set_last_line(id, shorten(&line, LABEL_CHARS));
                Ok(())
            }
            (Some((WorkerKind::Watcher(_) | WorkerKind::Job(_), _)), Up::Update(update)) => {
                self.handle_update(worker, update)
            }
            (Some((WorkerKind::Listener(id), _)), Up::NextOrders) => {
                let is_wanted = self.order_listener(id, worker)?;
                self.batch.outputs.dismiss((!is_wanted).then_some(worker));
                Ok(())
            }
            (Some((WorkerKind::Listener(id), _)), Up::Heard(token)) => {
                self.listener_heard(id, worker, token)
            }
            (Some((WorkerKind::OneShot, _)), outcome) => {
                self.one_shot_task_ended(worker, Ok(outcome))
            }
            (Some((WorkerKind::Host(_), card)), message) => {
                self.handle_host_message(worker, card, message)
            }
            _ => Ok(()),
        }
    }

    fn handle_host_message(
        &mut self,
        worker: WorkerId,
        card: CardId,
        message: Up,
    ) -> Result<(), StoreError> {
        if let Up::Entry(entry) = message {
            if self.store.has_card(card)? {
                self.transcripts.add(card, vec![entry.sanitized()]);
            }
            return Ok(());
        }
        let Some(stored) = self.card_hosted_by(card, worker)? else {
            return Ok(());
        };
        let boot = self.machine.boot.clone();
        let updated = self.update(stored, |card, step| match message {
            Up::Snapshot(snapshot) => card.host_reported(snapshot.sanitized(), step),
            Up::Terminal(news) => card.apply_terminal_news(news, &boot, step),
            Up::NumberedNews(serial, news) if card.acknowledge_news(serial, step) => {
                card.apply_terminal_news(news, &boot, step)
            }
            Up::EndedProcesses(commands) => card.note_ended_processes(&commands, step),
            _ => {}
        });
        updated.map(drop)
    }

    /// `outcome` is the worker's report, or its exit if it sent none.
    fn one_shot_task_ended(
        &mut self,
        worker: WorkerId,
        outcome: Result<Up, WorkerExit>,
    ) -> Result<(), StoreError> {
        let now = self.now.steady;
        let outputs = &mut self.batch.outputs;
        let Some((queued, receipt)) = self.one_shot_tasks.ended(worker, outcome, now, outputs)
        else {
            return Ok(());
        };
        let delivery = &self.limits.delivery;
        record_receipt(queued, receipt, &self.store, &self.names, delivery, now)
    }

    pub(crate) fn worker_gone(
        &mut self,
        worker: WorkerId,
        worker_exit: WorkerExit,
    ) -> Result<(), StoreError> {
        let Some((kind, card)) = self.kind(worker) else {
            return Ok(());
        };
        self.workers.remove(worker);
        self.held_calls.worker_gone(worker, &mut self.batch.outputs);
        match kind {
            WorkerKind::Watcher(_) => self.watcher_gone(worker, &worker_exit)?,
            WorkerKind::Job(id) => self.job_worker_gone(id, worker, worker_exit)?,
            WorkerKind::Listener(id) => self.listener_gone(id, worker, &worker_exit),
            WorkerKind::OneShot => self.one_shot_task_ended(worker, Err(worker_exit))?,
            WorkerKind::Host(_) => {
                if let Some(stored) = self.card_hosted_by(card, worker)? {
                    self.update(stored, |card, step| card.host_gone(worker_exit, step))?;
                }
            }
            WorkerKind::Runner(monitor) => {
                let scheduled = self.schedule.get(monitor);
                if scheduled.is_some_and(|scheduled| scheduled.runner == Some(worker)) {
                    self.schedule.set_runner(monitor, None);
                    let exit = match worker_exit {
                        WorkerExit::NeverStarted(why) => Exit::CannotStart(why),
                        _ => Exit::RunnerLost,
                    };
                    self.finish_run(monitor, RunReport::without_output(exit))?;
                }
            }
        }
        Ok(())
    }
}
