//! Resuming from the stored state, when the daemon starts and after the store has failed.

use std::collections::BTreeSet;

use super::disk::DISK_RETRY_DELAY;
use super::workers::{Worker, WorkerKind};
use super::{CallId, Engine, Input, Output};
use crate::api::workers::Up;
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::wait::run::RunReport;
use crate::store::StoreError;

const RESUMED_CARDS_PER_BATCH: usize = 64;

/// The parts of a batch's inputs that nobody sends again if it fails.
#[derive(Default)]
pub struct InputsSentOnce {
    calls: Vec<CallId>,
    /// The runs of monitors that have output.
    runs: Vec<(WaitId, RunReport)>,
    /// The cards whose agents' output is in the batch.
    had_output: Vec<CardId>,
    gone: Vec<WorkerId>,
}

impl Engine {
    /// Fills memory from the store, and writes nothing. Hosts are loaded before any call is
    /// handled, so that an agent is never mistaken for a person.
    pub(super) fn load_from_store(&mut self) -> Result<(), StoreError> {
        for id in self.store.cards_with_processes()? {
            let card = self.store.existing_card(id)?.card;
            self.terminals.track(&card, None, &self.machine.boot);
            if let Some(host) = &card.progress.host
                && let Some(identity) = &host.identity
                && identity.boot == self.machine.boot
            {
                self.workers.insert(Worker::host(&card, host.worker));
                self.workers
                    .identify(host.worker, identity.process, identity.nonce_hash.clone());
            }
        }
        for wait in self.store.watched_waits()? {
            self.load_source(wait);
        }
        self.load_listeners()?;
        self.store.each_monitor(|owner, card, wait| {
            if let Some(monitor) = wait.monitor() {
                let (of, interval) = ((owner, card), monitor.options.interval());
                self.schedule.upsert(wait.id, of, interval, wait.paused);
            }
        })
    }

    /// Adopts the surviving workers, and handles the others' exits. The cards without one are left to
    /// [`Self::resume_more`].
    pub(super) fn resume(&mut self) -> Result<(), StoreError> {
        let with_processes = self.store.cards_with_processes()?;
        self.unresumed = self.store.cards_to_resume()?.into_iter().collect();
        for id in &with_processes {
            self.unresumed.remove(id);
        }
        self.adopt_hosts_and_jobs();
        self.resume_cards(with_processes)?;
        self.adopt_listeners();
        self.one_shot_tasks.schedule_queue_check(self.now.steady);
        Ok(())
    }

    /// Asks to be told when each known host and job exits. That includes the workers of a card that
    /// has been deleted, since the call that deleted it waits for their exits.
    fn adopt_hosts_and_jobs(&mut self) {
        for worker in self.workers.all() {
            if let (WorkerKind::Host(_) | WorkerKind::Job(_), Some(process)) =
                (worker.kind, worker.process)
            {
                self.batch
                    .outputs
                    .0
                    .push(Output::Adopt(worker.label, process));
            }
        }
    }

    /// Resumes the next few cards, so that calls are answered in between.
    pub(super) fn resume_more(&mut self) -> Result<(), StoreError> {
        let next = std::iter::from_fn(|| self.unresumed.pop_first());
        let next = next.take(RESUMED_CARDS_PER_BATCH).collect();
        self.resume_cards(next)
    }

    fn resume_cards(&mut self, cards: Vec<CardId>) -> Result<(), StoreError> {
        for id in cards {
            let Some(stored) = self.store.card(id)? else {
                continue;
            };
            let host = stored.card.progress.host.as_ref();
            let worker_exit = host.and_then(|host| match self.workers.get(host.worker) {
                Some(_) => {
                    self.batch
                        .outputs
                        .dismiss(host.leaving.then_some(host.worker));
                    None
                }
                None => match &host.identity {
                    Some(identity) if identity.boot != self.machine.boot => {
                        Some(WorkerExit::Rebooted)
                    }
                    _ => Some(WorkerExit::Vanished),
                },
            });
            let terminal = stored.card.progress.terminal.as_ref();
            let is_terminal_gone =
                terminal.is_some_and(|terminal| terminal.boot != self.machine.boot);
            self.update(stored, |card, step| {
                card.clamp_timers(step);
                if let Some(worker_exit) = worker_exit {
                    card.host_gone(worker_exit, step);
                }
                // Closing a terminal dismisses its relay. The relay's exit is handled first, so that
                // a follow-up that the reboot cut short is marked as a repeat.
                if is_terminal_gone {
                    card.close_terminal(step);
                }
            })?;
            self.apply_cross_card_effects()?;
        }
        Ok(())
    }

    pub(super) fn inputs_sent_once(&self, inputs: &[Input]) -> InputsSentOnce {
        let mut sent_once = InputsSentOnce {
            runs: self.schedule.unstored.clone(),
            ..InputsSentOnce::default()
        };
        for input in inputs {
            match input {
                Input::Call(id, ..) | Input::Account(id, ..) => sent_once.calls.push(*id),
                Input::Gone(worker, _) => sent_once.gone.push(*worker),
                Input::Message(worker, Up::Entry(_)) => sent_once
                    .had_output
                    .extend(self.workers.get(*worker).map(|host| host.label.card)),
                Input::Message(worker, Up::Ran(report)) if !report.lines.is_empty() => {
                    if let Some(WorkerKind::Runner(id)) =
                        self.workers.get(*worker).map(|runner| runner.kind)
                        && self.schedule.is_running(id, *worker)
                    {
                        sent_once.runs.push((id, report.clone()));
                    }
                }
                _ => {}
            }
        }
        sent_once
    }

    /// Rolls back a failed batch and reloads memory, which is ahead of the store. Unlike a restart,
    /// this keeps answering calls, and keeps the output of finished and unfinished runs.
    pub(super) fn recover_from_failed_batch(
        &mut self,
        sent_once: InputsSentOnce,
        error: &StoreError,
    ) {
        tracing::error!("cannot use the database, and will try again shortly: {error}");
        self.store.roll_back();
        self.disk.note_full(&self.store, self.now.steady);
        self.transcripts.discard(sent_once.had_output);
        self.feed.truncate_unpublished(0);
        self.resume_at = Some(self.now.steady + DISK_RETRY_DELAY);

        let undone = std::mem::take(&mut self.batch).outputs.0;
        let mut unanswered = std::mem::take(&mut self.held_calls).into_calls();
        unanswered.extend(sent_once.calls);
        unanswered.extend(std::mem::take(&mut self.one_shot_tasks).into_calls());
        unanswered.iter().for_each(|call| self.feed.forget(*call));
        // These runners are idle: their run is over, or its order was never sent.
        let mut idle: BTreeSet<WorkerId> = (sent_once.runs.iter())
            .filter_map(|(id, _)| self.schedule.get(*id)?.runner)
            .collect();
        for output in undone {
            match output {
                Output::Reply(call, _) => drop(unanswered.insert(call)),
                Output::Launch(label) => drop(self.workers.remove(label.worker)),
                Output::Send(worker, _) => drop(idle.insert(worker)),
                _ => {}
            }
        }
        for call in unanswered {
            self.batch
                .outputs
                .refuse(call, Refusal::StorageFailed(error.to_string()));
        }

        let schedule = std::mem::take(&mut self.schedule);
        // New watchers go on from the stored checkpoints, which cover all events that were stored.
        (self.watchers, self.jobs, self.terminals, self.listeners) = Default::default();
        let before = std::mem::take(&mut self.workers);
        match self
            .store
            .counters()
            .and_then(|counters| self.load_from_store().map(|()| counters))
        {
            Ok(counters) => self.ids.stored = counters,
            Err(error) => {
                tracing::error!("cannot read the database either: {error}");
                std::process::exit(1);
            }
        }
        let is_working = |runner| {
            !idle.contains(&runner)
                && !sent_once.gone.contains(&runner)
                && before
                    .get(runner)
                    .is_some_and(|known| known.process.is_some())
        };
        let working = self.schedule.take_over_runs(&schedule, is_working);
        self.schedule.unstored = sent_once.runs;
        for worker in before.all() {
            let id = worker.label.worker;
            if self.workers.get(id).is_none() && !sent_once.gone.contains(&id) {
                self.batch
                    .outputs
                    .dismiss((!working.contains(&id)).then_some(id));
                self.workers.insert(worker.clone());
            }
        }
    }
}
