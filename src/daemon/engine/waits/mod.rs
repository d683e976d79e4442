//! Starting and stopping the worker that each wait needs, and handling that worker's reports.

pub mod card_watches;
pub mod job_workers;
pub mod jobs;
pub mod monitors;
pub mod sources;
pub mod watchers;

use super::state::Engine;
use crate::model::card::Card;
use crate::model::ids::{CardId, WaitId};
use crate::model::wait::{Trigger, Wait, WaitEnd};
use crate::store::StoreError;

impl Engine {
    /// Gets a worker for a new wait, or passes on that back-pressure has paused or resumed it.
    pub(crate) fn serve_wait(&mut self, card: &Card, wait: &Wait) -> Result<(), StoreError> {
        match &wait.trigger {
            Trigger::Command(monitor) => {
                let (of, interval) = ((card.owner, card.id), monitor.options.interval());
                self.schedule.upsert(wait.id, of, interval, wait.paused);
            }
            Trigger::Source(_) => self.serve_source(card, wait)?,
            Trigger::Card(_) | Trigger::Cards(_) | Trigger::Timer(_) | Trigger::Event(_) => {}
        }
        Ok(())
    }

    pub(crate) fn wait_ended(
        &mut self,
        card: &Card,
        wait: &Wait,
        end: WaitEnd,
    ) -> Result<(), StoreError> {
        log_wait(card.id, wait, "ended");
        self.stop_serving(card.id, wait.id);
        self.record_ended_job(card, wait)?;
        self.record_settled(card, wait, end)
    }

    /// Releases a wait's worker. Takes only the id, since an unreadable wait has no known trigger.
    pub(crate) fn stop_serving(&mut self, card: CardId, id: WaitId) {
        let worker = (self.schedule.remove(id))
            .or(self.jobs.remove(id))
            .or(self.watchers.remove(id, &mut self.batch.outputs));
        self.batch.outputs.dismiss(worker);
        self.batch.dismissed_by_call.extend(worker);
        self.held_calls
            .stop_awaiting_first_look(card, id, self.now.steady);
    }
}

/// Logs a line about a wait to the journal. The line contains nothing that a person typed.
pub fn log_wait(card: CardId, wait: &Wait, news: &str) {
    let (id, noun) = (wait.id, wait.trigger.family().noun());
    let monitor = wait.monitor().map(|_| id.0);
    tracing::info!(
        card = card.0,
        wait = id.0,
        monitor,
        "card {card}: {noun} {id} {news}"
    );
}
