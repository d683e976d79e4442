//! The daemon's side of the watchers' protocol: orders go down, and updates are stored and acknowledged.

use serde_json::Value;

use crate::api::replies::ChangeKind;
use crate::api::workers::{Down, WatchOrder};
use crate::daemon::engine::calls::held_replies::FirstLook;
use crate::daemon::engine::calls::outcome::CallError;
use crate::daemon::engine::state::Engine;
use crate::model::card::Card;
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::{Finished, SourceProgress, Update};
use crate::model::wait::{Trigger, Wait};
use crate::store::tables::waits::WatchedWait;
use crate::store::{StoreError, StoredCard};

const ORDERS_PER_PAGE: usize = 64;

impl Engine {
    /// Gets a worker for a source's wait, unless it has one. Returns whether the wait is new.
    pub(crate) fn track_source(&mut self, wait: WatchedWait) -> bool {
        match wait.family {
            _ if self.jobs.has(wait.id) => false,
            Family::Job if wait.job_worker.is_none() => {
                self.jobs.add(wait);
                true
            }
            // A job that has lost its worker gets a watcher, which finds out how it ended.
            _ => self.watchers.add(wait, self.now.steady),
        }
    }

    /// The worker whose updates count for this wait, and the wait's card.
    fn serving(&self, id: WaitId) -> Option<(WorkerId, CardId)> {
        self.watchers.serving(id).or(self.jobs.serving(id))
    }

    pub(super) fn serve_source(&mut self, card: &Card, wait: &Wait) -> Result<(), StoreError> {
        if let Some(source) = wait
            .source()
            .filter(|source| !source.first_checkpoint.is_null())
        {
            let progress = SourceProgress {
                checkpoint: source.first_checkpoint.clone(),
                ..SourceProgress::default()
            };
            self.store.save_source_progress(wait.id, &progress)?;
        }
        let watched = WatchedWait::of(wait, card.id, card.owner);
        let is_new = watched.is_some_and(|watched| self.track_source(watched));
        match self.serving(wait.id) {
            Some((worker, _)) if is_new => self.send_order(worker, wait.id)?,
            Some((worker, _)) if !wait.paused => self.prompt_resend(worker, wait.id)?,
            _ => {}
        }
        Ok(())
    }

    /// Passes a person's message on to the waits that may be holding events back until one comes.
    pub(crate) fn announce_message_from_person(&mut self, card: &Card) -> Result<(), StoreError> {
        for wait in card.waits.of_family(Family::PullRequest) {
            if let Some((worker, _)) = self.serving(wait.id) {
                self.send_order(worker, wait.id)?;
            }
        }
        Ok(())
    }

    /// Prompts a worker to resend an update that was ignored while the wait was paused.
    pub(crate) fn prompt_resend(&mut self, worker: WorkerId, id: WaitId) -> Result<(), StoreError> {
        let seq = self.store.source_progress(id)?.seq;
        self.batch
            .outputs
            .send(worker, Down::Stored { wait: id, seq });
        Ok(())
    }

    /// Returns whether the watcher is still wanted.
    pub(crate) fn watcher_connected(&mut self, worker: WorkerId) -> Result<bool, StoreError> {
        let is_wanted = self.watchers.connected(worker);
        self.send_next_orders(worker)?;
        Ok(is_wanted)
    }

    /// A new watcher gets its waits a page at a time, so that they are never all in the daemon's memory.
    pub(crate) fn send_next_orders(&mut self, worker: WorkerId) -> Result<(), StoreError> {
        let waits = self.watchers.next_page(worker, ORDERS_PER_PAGE);
        waits
            .iter()
            .try_for_each(|id| self.send_order(worker, *id))?;
        if waits.len() == ORDERS_PER_PAGE {
            self.batch.outputs.send(worker, Down::MoreOrders);
        }
        Ok(())
    }

    fn send_order(&mut self, worker: WorkerId, id: WaitId) -> Result<(), StoreError> {
        if let Some(order) = self.watch_order(id)? {
            self.batch.outputs.send(worker, Down::Watch(order));
        }
        Ok(())
    }

    pub(super) fn watch_order(&self, id: WaitId) -> Result<Option<WatchOrder>, StoreError> {
        let Some(Wait {
            armed_at,
            failing,
            trigger: Trigger::Source(source),
            ..
        }) = self.store.wait(id)?
        else {
            return Ok(None);
        };
        let progress = self.store.source_progress(id)?;
        // Only this family needs the card, which is slow to load for each of thousands of waits.
        let card = match self.serving(id) {
            Some((_, card)) if source.plan.family == Family::PullRequest => {
                self.store.card(card)?
            }
            _ => None,
        };
        Ok(Some(WatchOrder {
            id,
            kind: source.kind,
            spec: source.plan.spec,
            armed_at,
            directory: source.directory,
            environment: source.environment.into(),
            summary: Some(progress.summary).filter(|_| progress.seq > 0 && failing.is_none()),
            seq: progress.seq,
            checkpoint: progress.checkpoint,
            messages_from_people: card
                .map_or(0, |stored| stored.card.progress.messages_from_people),
        }))
    }

    pub(crate) fn handle_update(
        &mut self,
        worker: WorkerId,
        update: Update,
    ) -> Result<(), StoreError> {
        let (id, seq) = (update.wait, update.seq);
        let Some((_, card)) = self.serving(id).filter(|(own, _)| *own == worker) else {
            return Ok(());
        };
        let stored = self.store.existing_card(card)?;
        let before = self.store.source_progress(id)?;
        let Some(wait) = stored.card.waits.get(id) else {
            return Ok(());
        };
        if seq > before.seq {
            // A wait has only one last update, so accepting that keeps the backlog bounded.
            let has_news = !update.events.is_empty() || !update.notices.is_empty();
            let adds_to_backlog = has_news && update.finished.is_none();
            if adds_to_backlog {
                match self.check_storage(stored.card.owner) {
                    Err(CallError::Store(error)) => return Err(error),
                    // A job that is over has a bounded rest, and must not go on looking as if it ran.
                    Ok(())
                        if !wait.paused || (wait.job().is_some() && !self.jobs.is_running(id)) => {}
                    Ok(()) | Err(CallError::Refused(_)) => return Ok(()),
                }
            }
            self.store_update(stored, before, update.sanitized())?;
        }
        self.batch
            .outputs
            .send(worker, Down::Stored { wait: id, seq });
        Ok(())
    }

    pub(super) fn store_update(
        &mut self,
        stored: StoredCard,
        before: SourceProgress,
        mut update: Update,
    ) -> Result<(), StoreError> {
        let id = update.wait;
        let progress = SourceProgress {
            summary: std::mem::take(&mut update.status.summary),
            details: or_earlier(update.status.details.take(), &before.details),
            checkpoint: or_earlier(update.checkpoint.take(), &before.checkpoint),
            ..before.clone()
        };
        // A new watcher resends each wait's status. An unchanged one needs no write, even of `seq`.
        if progress != before || !update.events.is_empty() || !update.notices.is_empty() {
            let progress = SourceProgress {
                seq: update.seq,
                changed_at: Some(self.now.wall),
                ..progress
            };
            self.store.save_source_progress(id, &progress)?;
            self.feed.announce(&stored.card, ChangeKind::Card);
        }
        // If the first look ends the wait, the arming call reports that, so the agent is not woken.
        let arming = self.held_calls.take_arming(stored.card.id, id);
        let (text, finished) = (update.text(), update.finished.clone());
        if arming.is_some() && finished.is_some() {
            update.events.clear();
        }
        let ((), card) = self.update(stored, |card, step| card.apply_update(update, step))?;
        match (arming, finished) {
            (None, _) => {}
            (Some(arming), None) => self.answer_arming(arming, &card, FirstLook::Nothing)?,
            (Some(arming), Some(Finished::Happened(_))) => {
                self.answer_arming(arming, &card, FirstLook::Holds(text))?
            }
            (Some((call, held)), Some(Finished::Impossible)) => {
                let refusal = match held.wait.job() {
                    Some(_) => Refusal::JobStartFailed(text),
                    None => Refusal::WaitInvalid(text),
                };
                self.batch.outputs.refuse(call, refusal)
            }
        }
        Ok(())
    }

    pub(crate) fn watcher_gone(
        &mut self,
        worker: WorkerId,
        worker_exit: &WorkerExit,
    ) -> Result<(), StoreError> {
        let Some((trouble, waits)) =
            self.watchers
                .lost(worker, worker_exit, self.now, &self.limits.delivery)
        else {
            return Ok(());
        };
        for (id, card) in waits {
            self.held_calls
                .stop_awaiting_first_look(card, id, self.now.steady);
            self.update_if_there(card, |card, step| {
                if let Some(wait) = card.waits.get_mut(id) {
                    wait.set_trouble(Some(trouble.clone()), step.now);
                }
            })?;
        }
        Ok(())
    }
}

fn or_earlier(value: Value, earlier: &Value) -> Value {
    if value.is_null() {
        earlier.clone()
    } else {
        value
    }
}
