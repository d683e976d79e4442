//! Taking up what is stored: when the daemon starts, and when its store has failed or was full.

use std::collections::BTreeSet;

use super::waits::pollers::Pollers;
use super::workers::{Duty, Worker};
use super::{CallId, DISK_PAUSE, Engine, Input, Output};
use crate::api::workers::Up;
use crate::model::card::host::Departure;
use crate::model::ids::{WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::wait::run::RunReport;
use crate::store::StoreError;

impl Engine {
    /// Fills memory from the store, and writes nothing. Hosts come first of all, so that no agent
    /// is ever taken for a person.
    pub(super) fn recall(&mut self) -> Result<(), StoreError> {
        for id in self.store.cards_with_processes()? {
            let card = self.load(id)?.card;
            self.note_terminal(&card, None);
            if let Some(host) = &card.progress.host
                && let Some(identity) = &host.identity
                && identity.boot == self.surroundings.boot
            {
                self.workers.insert(Worker::host(&card, host.worker));
                self.workers
                    .identify(host.worker, identity.process, identity.nonce_hash.clone());
            }
        }
        self.store.each_monitor(|owner, card, monitor| {
            self.schedule.keep(
                monitor.id,
                (owner, card),
                monitor.spec.interval(),
                monitor.paused,
            );
        })
    }

    /// Finds out what became of each host, and goes on with each card that was under way.
    pub(super) fn resume(&mut self) -> Result<(), StoreError> {
        for id in self.store.cards_in_motion()? {
            let loaded = self.load(id)?;
            let host = loaded.card.progress.host.as_ref();
            let departure = host.and_then(|host| match self.workers.get(host.worker) {
                Some(known) => {
                    let adoption = known
                        .process
                        .map(|process| Output::Adopt(known.label, process));
                    self.pending.outputs.extend(adoption);
                    self.pending
                        .outputs
                        .extend(host.leaving.then_some(Output::Dismiss(host.worker)));
                    None
                }
                None => match &host.identity {
                    Some(identity) if identity.boot != self.surroundings.boot => {
                        Some(Departure::Rebooted)
                    }
                    _ => Some(Departure::Vanished),
                },
            });
            let terminal = loaded.card.progress.terminal.as_ref();
            let is_terminal_gone =
                terminal.is_some_and(|terminal| terminal.boot != self.surroundings.boot);
            self.update(loaded, |card, step| {
                card.clamp_timers(step);
                if is_terminal_gone {
                    card.close_terminal(step);
                }
                if let Some(departure) = departure {
                    card.host_gone(departure, step);
                }
            })?;
            self.draw_consequences()?;
        }
        self.pending
            .changed_targets
            .extend(self.store.actions_targets()?);
        self.errands.due = Some(self.now.steady);
        self.next_due = self.store.next_due()?;
        self.mark_holds_waits()
    }

    /// The runs that this batch may store. Their output exists nowhere else if it fails.
    pub(super) fn runs_to_store(&self, batch: &[Input]) -> Vec<(WaitId, RunReport)> {
        let run = |input: &Input| match input {
            Input::Said(worker, Up::Ran(report)) if !report.lines.is_empty() => {
                match self.workers.get(*worker)?.duty {
                    Duty::Runner(id) if self.is_running(id, *worker) => Some((id, report.clone())),
                    _ => None,
                }
            }
            _ => None,
        };
        let earlier = self.schedule.unstored.iter().cloned();
        earlier.chain(batch.iter().filter_map(run)).collect()
    }

    /// The batch is undone, so memory is ahead of the store. Does what a crash and a restart would,
    /// but keeps answering, and keeps the output of the `runs` that are over or under way.
    pub(super) fn start_over(
        &mut self,
        calls: &[CallId],
        runs: Vec<(WaitId, RunReport)>,
        error: &StoreError,
    ) {
        tracing::error!("cannot use the database, and will try again shortly: {error}");
        self.store.roll_back();
        self.note_full_disk();
        self.resume_at = Some(self.now.steady + DISK_PAUSE);

        let undone = std::mem::take(&mut self.pending).outputs;
        let mut unanswered = std::mem::take(&mut self.waiters).into_calls();
        unanswered.extend(calls);
        unanswered.extend(std::mem::take(&mut self.errands).into_calls());
        unanswered.iter().for_each(|call| self.feed.forget(*call));
        // These runners have no run to go on with: it is over, or they never got its order.
        let mut idle: BTreeSet<WorkerId> = (runs.iter())
            .filter_map(|(id, _)| self.schedule.slot(*id)?.runner)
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
            self.output(Output::Reply(
                call,
                Err(Refusal::StorageFailed(error.to_string())),
            ));
        }

        let schedule = std::mem::take(&mut self.schedule);
        self.pollers = Pollers::default();
        let before = std::mem::take(&mut self.workers);
        match self
            .store
            .counters()
            .and_then(|counters| self.recall().map(|()| counters))
        {
            Ok(counters) => self.ids.stored = counters,
            Err(error) => {
                tracing::error!("cannot read the database either: {error}");
                std::process::exit(1);
            }
        }
        let is_at_work = |runner| {
            !idle.contains(&runner)
                && before
                    .get(runner)
                    .is_some_and(|known| known.process.is_some())
        };
        let at_work = self.schedule.take_over_runs(&schedule, is_at_work);
        self.schedule.unstored = runs;
        for worker in before.all() {
            let id = worker.label.worker;
            if self.workers.get(id).is_none() {
                self.pending
                    .outputs
                    .extend((!at_work.contains(&id)).then_some(Output::Dismiss(id)));
                self.workers.insert(worker.clone());
            }
        }
    }

    /// Whether anything new may start.
    pub(super) fn has_room(&mut self) -> bool {
        if self.room_check_at.is_none() && !self.store.has_room() {
            tracing::warn!("the disk is nearly full; nothing starts until there is room");
            self.note_full_disk();
        }
        self.room_check_at.is_none()
    }

    fn note_full_disk(&mut self) {
        self.room_check_at = Some(self.now.steady + DISK_PAUSE);
        self.summary_is_stale = true;
        if let Err(error) = self.store.hold_reserve(false) {
            tracing::warn!("cannot free the reserved disk space: {error}");
        }
    }

    pub(super) fn look_for_room(&mut self) {
        if self.room_check_at.is_none_or(|at| at > self.now.steady) {
            return;
        }
        if !self.store.has_room() {
            return self.note_full_disk();
        }
        self.room_check_at = None;
        self.summary_is_stale = true;
        self.pending.place_freed = true;
        if let Err(error) = self.store.hold_reserve(true) {
            tracing::warn!("cannot reserve disk space: {error}");
        }
    }

    pub(super) fn mark_holds_waits(&mut self) -> Result<(), StoreError> {
        let holds = self.store.holds_waits()?;
        if self.holds_waits != Some(holds) && self.store.mark_holds_waits(holds).is_ok() {
            self.holds_waits = Some(holds);
        }
        Ok(())
    }
}
