//! Short jobs that a worker does as a person: a notification, or a look at their set-up.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Worker, WorkerKind};
use crate::api::workers::{Down, OneShotAction, OneShotTask, Up};
use crate::daemon::engine::CallId;
use crate::daemon::engine::inputs::Outputs;
use crate::daemon::engine::names::Names;
use crate::model::card::Card;
use crate::model::card::progress::host::WorkerExit;
use crate::model::delivery::backoff::retry_pause;
use crate::model::delivery::notification::{Notification, NotificationKind, Outgoing, Receipt};
use crate::model::environment::{Environment, storable};
use crate::model::ids::{CardId, Ids, Uid, WorkerId};
use crate::model::limits::{
    DeliveryLimits, LABEL_CHARS, NOTIFICATION_ATTEMPTS, NOTIFICATION_BYTES,
};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, cut, shorten};
use crate::model::time::{Moment, Now};
use crate::store::{Queued, Store, StoreError};

/// For each person. Repeats get a few of these, so that a dead endpoint holds up nothing new.
const AT_ONCE: usize = 32;
const REPEATS_AT_ONCE: usize = 4;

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

    pub fn look_at_queue(&mut self, now: Moment) {
        self.due = Some(now);
    }

    pub fn queue_notifications(
        &mut self,
        card: &Card,
        people: &BTreeSet<Uid>,
        (kind, text): (NotificationKind, String),
        store: &Store,
        ids: &mut Ids,
        now: Now,
    ) -> Result<(), StoreError> {
        if matches!(
            kind,
            NotificationKind::Parked | NotificationKind::OutOfWakes
        ) {
            tracing::warn!(card = card.id.0, "card {} {}", card.id, kind.words());
        }
        let (project, text) = (
            store.project(card.project)?,
            cut(clean(&text), NOTIFICATION_BYTES),
        );
        for &person in people.intersection(&project.members) {
            let id = ids.notification();
            let outgoing = Outgoing {
                notification: Notification {
                    id,
                    at: now.wall,
                    kind,
                    card: card.id,
                    reference: format!("{}-{}", project.key, card.number),
                    title: card.title.clone(),
                    text: text.clone(),
                },
                project: project.id,
                environment: if person == card.owner {
                    card.setup.environment.clone()
                } else {
                    Environment::new()
                },
                receipt: Receipt::default(),
            };
            store.save_notification(
                Queued {
                    id,
                    person,
                    attempts: 0,
                    due: now.steady,
                },
                &outgoing,
            )?;
            self.due = Some(now.steady);
        }
        Ok(())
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
                AT_ONCE
            } else {
                REPEATS_AT_ONCE
            };
            if queued.due > now {
                self.due = self.due.into_iter().chain([queued.due]).min();
            } else if !self.carries(queued.id)
                && self.count(queued.person) < most
                && let Some(outgoing) = store.notification(queued.id)?
            {
                if !store
                    .project(outgoing.project)?
                    .members
                    .contains(&queued.person)
                {
                    store.delete_notification(queued.id)?;
                    continue;
                }
                let of = (queued.person, outgoing.notification.card);
                let action =
                    OneShotAction::Notify(Box::new(outgoing.notification), outgoing.receipt);
                let task = OneShotTask {
                    environment: outgoing.environment,
                    action,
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
        if self.count(person) >= AT_ONCE {
            return Err(Refusal::TooManyWorkers);
        }
        let task = OneShotTask {
            environment: storable(environment),
            action: OneShotAction::Probe,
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
        let task = self.under_way.get(&worker).map(|(.., task)| task.clone());
        task.map(|task| outputs.send(worker, Down::OneShot(task)))
            .is_some()
    }

    /// Answers a probe's call. For a notification, it returns how far that has come.
    pub fn ended(
        &mut self,
        worker: WorkerId,
        outcome: Result<Up, WorkerExit>,
        now: Moment,
        outputs: &mut Outputs,
    ) -> Option<(Queued, Receipt)> {
        let (_, purpose, _) = self.under_way.remove(&worker)?;
        self.look_at_queue(now);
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
                return Some((
                    queued,
                    Receipt {
                        failure: Some(why),
                        ..Receipt::default()
                    },
                ));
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

    fn carries(&self, id: i64) -> bool {
        let mut tasks = self.under_way.values();
        tasks.any(
            |(_, purpose, _)| matches!(purpose, Purpose::Notification(queued) if queued.id == id),
        )
    }
}

/// Deletes a notification that has reached its person or is given up, or else plans its next try.
pub fn note_receipt(
    mut queued: Queued,
    receipt: Receipt,
    store: &Store,
    names: &Names,
    delivery: &DeliveryLimits,
    now: Moment,
) -> Result<(), StoreError> {
    let (Some(failure), Some(mut outgoing)) = (receipt.failure, store.notification(queued.id)?)
    else {
        return store.delete_notification(queued.id);
    };
    queued.attempts += 1;
    let (card, is_last) = (
        outgoing.notification.card,
        queued.attempts >= NOTIFICATION_ATTEMPTS,
    );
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
        return store.delete_notification(queued.id);
    }
    outgoing.receipt.reached.extend(receipt.reached);
    queued.due = now + retry_pause(delivery, queued.attempts);
    store.save_notification(queued, &outgoing)
}
