//! Short tasks that a worker does as a person: sending a notification, or checking their set-up.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Worker, WorkerKind};
use crate::api::workers::{Down, OneShotAction, OneShotTask, Up};
use crate::daemon::engine::CallId;
use crate::daemon::engine::inputs::Outputs;
use crate::daemon::engine::names::Names;
use crate::model::card::progress::host::WorkerExit;
use crate::model::delivery::backoff::retry_pause;
use crate::model::delivery::notification::Receipt;
use crate::model::environment::{Environment, storable};
use crate::model::ids::{CardId, Ids, Uid, WorkerId};
use crate::model::limits::{DeliveryLimits, LABEL_CHARS, NOTIFICATION_ATTEMPTS};
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::time::Moment;
use crate::store::{Queued, Store, StoreError};

/// Retries start only below the second, lower limit, so a dead endpoint delays no new notification.
const MAX_TASKS_PER_PERSON: usize = 32;
const MAX_TASKS_BEFORE_RETRY: usize = 4;

#[derive(Debug, Clone, Copy)]
enum Purpose {
    Notification(Queued),
    Probe(CallId),
}

#[derive(Debug, Default)]
pub struct OneShotTasks {
    under_way: BTreeMap<WorkerId, (Uid, Purpose, OneShotTask)>,
    /// When to look for notifications to send.
    due: Option<Moment>,
}

impl OneShotTasks {
    pub fn deadline(&self) -> Option<Moment> {
        self.due
    }

    pub fn schedule_queue_check(&mut self, now: Moment) {
        self.due = Some(now);
    }

    /// The workers to launch for the notifications that are due.
    pub fn start_due(
        &mut self,
        store: &Store,
        ids: &mut Ids,
        now: Moment,
    ) -> Result<Vec<Worker>, StoreError> {
        let mut workers = Vec::new();
        if self.due.take_if(|due| *due <= now).is_none() {
            return Ok(workers);
        }
        for queued in store.queued_notifications()? {
            let most = if queued.attempts == 0 {
                MAX_TASKS_PER_PERSON
            } else {
                MAX_TASKS_BEFORE_RETRY
            };
            if queued.due > now {
                self.due = self.due.into_iter().chain([queued.due]).min();
            } else if !self.is_sending(queued.id)
                && self.count(queued.person) < most
                && let Some(outgoing) = store.notification(queued.id)?
            {
                let project = store.project(outgoing.project)?;
                if !project.members.contains(&queued.person) {
                    store.delete_notification(queued.id)?;
                    continue;
                }
                let of = (queued.person, outgoing.notification.card);
                let action =
                    OneShotAction::Notify(Box::new(outgoing.notification), outgoing.receipt);
                let task = OneShotTask {
                    environment: outgoing.environment,
                    action,
                    appearance: Box::new(outgoing.appearance),
                };
                workers.push(self.start(of, Purpose::Notification(queued), task, ids));
            }
        }
        Ok(workers)
    }

    /// The worker to launch for a `Probe` call.
    pub fn start_probe(
        &mut self,
        call: CallId,
        person: Uid,
        environment: Environment,
        ids: &mut Ids,
    ) -> Result<Worker, Refusal> {
        if self.count(person) >= MAX_TASKS_PER_PERSON {
            return Err(Refusal::TooManyWorkers);
        }
        let task = OneShotTask {
            environment: storable(environment),
            action: OneShotAction::Probe,
            appearance: Box::default(),
        };
        Ok(self.start((person, CardId(0)), Purpose::Probe(call), task, ids))
    }

    fn start(
        &mut self,
        of: (Uid, CardId),
        purpose: Purpose,
        task: OneShotTask,
        ids: &mut Ids,
    ) -> Worker {
        let worker = ids.worker();
        self.under_way.insert(worker, (of.0, purpose, task));
        Worker::new(WorkerKind::OneShot, worker, of)
    }

    /// Returns whether the worker is still wanted.
    pub fn connected(&self, worker: WorkerId, outputs: &mut Outputs) -> bool {
        let Some((.., task)) = self.under_way.get(&worker) else {
            return false;
        };
        outputs.send(worker, Down::OneShot(task.clone()));
        true
    }

    /// Handles a task's end: answers a probe's call, or returns a notification's receipt.
    pub fn ended(
        &mut self,
        worker: WorkerId,
        outcome: Result<Up, WorkerExit>,
        now: Moment,
        outputs: &mut Outputs,
    ) -> Option<(Queued, Receipt)> {
        let (_, purpose, _) = self.under_way.remove(&worker)?;
        self.schedule_queue_check(now);
        outputs.dismiss([worker]);
        let why = match &outcome {
            Err(WorkerExit::NeverStarted(why)) => why.clone(),
            _ => "the worker ended with no result".into(),
        };
        match (purpose, outcome) {
            (Purpose::Probe(call), Ok(Up::Probed(checks))) => {
                outputs.answer(call, json!({"checks": checks}))
            }
            (Purpose::Probe(call), _) => outputs.refuse(call, Refusal::WorkerFailed(why)),
            (Purpose::Notification(queued), Ok(Up::Notified(receipt))) => {
                return Some((queued, receipt));
            }
            (Purpose::Notification(queued), _) => {
                let receipt = Receipt {
                    failure: Some(why),
                    ..Receipt::default()
                };
                return Some((queued, receipt));
            }
        }
        None
    }

    pub fn into_calls(self) -> impl Iterator<Item = CallId> {
        self.under_way
            .into_values()
            .filter_map(|(_, purpose, _)| match purpose {
                Purpose::Probe(call) => Some(call),
                Purpose::Notification(_) => None,
            })
    }

    fn count(&self, person: Uid) -> usize {
        self.under_way
            .values()
            .filter(|(other, ..)| *other == person)
            .count()
    }

    fn is_sending(&self, id: i64) -> bool {
        let mut tasks = self.under_way.values();
        tasks.any(
            |(_, purpose, _)| matches!(purpose, Purpose::Notification(queued) if queued.id == id),
        )
    }
}

/// Finishes a notification that was delivered or has no attempts left, or else schedules its retry.
pub fn record_receipt(
    mut queued: Queued,
    receipt: Receipt,
    store: &Store,
    names: &Names,
    delivery: &DeliveryLimits,
    now: Moment,
) -> Result<(), StoreError> {
    let (Some(failure), Some(mut outgoing)) = (receipt.failure, store.notification(queued.id)?)
    else {
        return store.finish_notification(queued.id);
    };
    queued.attempts += 1;
    let card = outgoing.notification.card;
    let is_last = queued.attempts >= NOTIFICATION_ATTEMPTS;
    if queued.attempts == 1 || is_last {
        let (person, failure) = (names.of(queued.person), shorten(&failure, LABEL_CHARS));
        let next = if is_last {
            "giving up"
        } else {
            "will try again"
        };
        tracing::warn!(
            card = card.0,
            "card {card}: cannot notify {person}, and {next}: {failure}"
        );
    }
    if is_last {
        return store.finish_notification(queued.id);
    }
    outgoing.receipt.reached.extend(receipt.reached);
    queued.due = now + retry_pause(delivery, queued.attempts);
    store.save_notification(queued, &outgoing)
}
