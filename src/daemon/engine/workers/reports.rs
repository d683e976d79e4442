//! What workers report, and their coming and going.

use super::Duty;
use crate::api::workers::{Assignment, Down, Up};
use crate::daemon::engine::changes::Loaded;
use crate::daemon::engine::{Engine, Output};
use crate::model::card::host::{Departure, HostIdentity};
use crate::model::delivery::follow_up::compose_recap;
use crate::model::ids::{CardId, ProcessId, WorkerId};
use crate::model::wait::run::{Exit, RunReport};
use crate::store::StoreError;

impl Engine {
    fn duty(&self, worker: WorkerId) -> Option<(Duty, CardId)> {
        self.workers
            .get(worker)
            .map(|known| (known.duty, known.label.card))
    }

    /// The card, if this worker is still its host.
    fn hosted(&self, card: CardId, worker: WorkerId) -> Result<Option<Loaded>, StoreError> {
        let is_host = |loaded: &Loaded| {
            loaded
                .card
                .progress
                .host
                .as_ref()
                .is_some_and(|host| host.worker == worker)
        };
        Ok(self.find(card)?.filter(is_host))
    }

    pub(crate) fn worker_connected(
        &mut self,
        worker: WorkerId,
        process: ProcessId,
        nonce_hash: String,
    ) -> Result<(), StoreError> {
        self.workers.identify(worker, process, nonce_hash.clone());
        match self.duty(worker) {
            Some((Duty::Runner(monitor), _)) if self.is_running(monitor, worker) => {
                return self.send_job(monitor, worker);
            }
            Some((Duty::Host(project), card)) => {
                if let Some(loaded) = self.hosted(card, worker)? {
                    let (setup, project) =
                        (loaded.card.setup.clone(), self.store.project(project)?);
                    let assignment = Assignment {
                        card,
                        substitutes: loaded.card.substitutes(&setup.directory, &project),
                        setup,
                        fallback: project.path_for(loaded.card.owner).into(),
                        recap: compose_recap(&loaded.card),
                        is_new: loaded.card.progress.turns_ended == 0,
                        conversation: loaded.card.progress.conversation.clone(),
                    };
                    self.output(Output::Send(worker, Down::Assign(assignment)));
                    let boot = self.surroundings.boot.clone();
                    let identity = HostIdentity {
                        boot,
                        process,
                        nonce_hash,
                    };
                    return self
                        .update(loaded, |card, step| card.host_connected(identity, step))
                        .map(drop);
                }
            }
            Some((Duty::Poller, _)) if self.poller_connected(worker) => return Ok(()),
            Some((Duty::Errand, _)) if self.errand_connected(worker) => return Ok(()),
            _ => {}
        }
        self.output(Output::Dismiss(worker));
        Ok(())
    }

    pub(crate) fn worker_said(&mut self, worker: WorkerId, message: Up) -> Result<(), StoreError> {
        match (self.duty(worker), message) {
            (Some((Duty::Runner(monitor), _)), Up::Ran(report))
                if self.is_running(monitor, worker) =>
            {
                self.finish_run(monitor, report.made_safe())?;
            }
            (Some((Duty::Host(_), card)), Up::Snapshot(snapshot)) => {
                if let Some(loaded) = self.hosted(card, worker)? {
                    self.update(loaded, |card, step| {
                        card.host_reported(snapshot.made_safe(), step)
                    })?;
                }
            }
            (Some((Duty::Host(_), card)), Up::Terminal(news)) => {
                if let Some(loaded) = self.hosted(card, worker)? {
                    let boot = self.surroundings.boot.clone();
                    self.update(loaded, |card, step| card.hear_terminal(news, &boot, step))?;
                }
            }
            (Some((Duty::Host(_), card)), Up::EndedProcesses(commands)) => {
                if let Some(loaded) = self.hosted(card, worker)? {
                    self.update(loaded, |card, step| {
                        card.note_ended_processes(&commands, step)
                    })?;
                }
            }
            (Some((Duty::Poller, _)), Up::Polled(report)) => self.poller_said(worker, report)?,
            (Some((Duty::Errand, _)), outcome) => self.errand_ended(worker, Ok(outcome))?,
            (Some((Duty::Host(_), card)), Up::Entry(entry)) if self.store.has_card(card)? => {
                self.pending
                    .transcripts
                    .entry(card)
                    .or_default()
                    .push(entry.made_safe());
            }
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn worker_gone(
        &mut self,
        worker: WorkerId,
        departure: Departure,
    ) -> Result<(), StoreError> {
        let Some((duty, card)) = self.duty(worker) else {
            return Ok(());
        };
        self.workers.remove(worker);
        self.answer_gone(worker);
        match duty {
            Duty::Poller => self.poller_gone(worker, &departure)?,
            Duty::Errand => self.errand_ended(worker, Err(departure))?,
            Duty::Host(_) => {
                if let Some(loaded) = self.hosted(card, worker)? {
                    self.update(loaded, |card, step| card.host_gone(departure, step))?;
                }
            }
            Duty::Runner(monitor) => {
                if self
                    .schedule
                    .slot(monitor)
                    .is_some_and(|slot| slot.runner == Some(worker))
                {
                    self.schedule.set_runner(monitor, None);
                    let exit = match departure {
                        Departure::NeverStarted(why) => Exit::CannotStart(why),
                        _ => Exit::RunnerLost,
                    };
                    self.finish_run(monitor, RunReport::without_output(exit))?;
                }
            }
        }
        Ok(())
    }
}
