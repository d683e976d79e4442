//! Short jobs that a worker does as a person: a notification, or a look at their set-up.

use std::collections::{BTreeMap, BTreeSet};

use super::{Duty, Worker};
use crate::api::workers::{Down, Errand, ErrandTask, Up};
use crate::daemon::engine::calls::Reply;
use crate::daemon::engine::{CallId, Engine, Output};
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::card::host::Departure;
use crate::model::card::turn_end::retry_pause;
use crate::model::delivery::notification::{Notification, Occasion, Receipt};
use crate::model::environment::{Environment, carried};
use crate::model::ids::{CardId, Uid, WorkerId};
use crate::model::limits::{LABEL_CHARS, NOTIFICATION_ATTEMPTS, NOTIFICATION_BYTES};
use crate::model::refusal::Refusal;
use crate::model::text::{clean, cut, shorten};
use crate::model::time::Moment;
use crate::store::{Outgoing, Queued, StoreError};

/// For each person. Repeats get a few of these, so that a dead endpoint holds up nothing new.
const AT_ONCE: usize = 32;
const REPEATS_AT_ONCE: usize = 4;

#[derive(Debug, Clone, Copy)]
enum Purpose {
    Notification(Queued),
    Probe(CallId),
}

#[derive(Debug, Default)]
pub struct Errands {
    under_way: BTreeMap<WorkerId, (Uid, Purpose, Errand)>,
    /// When to look for notifications to send.
    pub due: Option<Moment>,
}

impl Errands {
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
        let mut errands = self.under_way.values();
        errands.any(
            |(_, purpose, _)| matches!(purpose, Purpose::Notification(queued) if queued.id == id),
        )
    }
}

impl Engine {
    pub(crate) fn queue_notifications(
        &mut self,
        card: &Card,
        people: &BTreeSet<Uid>,
        kind: Occasion,
        text: String,
    ) -> Result<(), StoreError> {
        if matches!(kind, Occasion::Parked | Occasion::OutOfWakes) {
            tracing::warn!(card = card.id.0, "card {} {}", card.id, kind.words());
        }
        let (project, text) = (
            self.store.project(card.project)?,
            cut(clean(&text), NOTIFICATION_BYTES),
        );
        for &person in people.intersection(&project.members) {
            let id = self.ids.notification();
            let outgoing = Outgoing {
                notification: Notification {
                    id,
                    at: self.now.wall,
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
            self.store.save_notification(
                Queued {
                    id,
                    person,
                    attempts: 0,
                    due: self.now.steady,
                },
                &outgoing,
            )?;
            self.errands.due = Some(self.now.steady);
        }
        Ok(())
    }

    pub(crate) fn dispatch_notifications(&mut self) -> Result<(), StoreError> {
        let now = self.now.steady;
        if self.errands.due.take_if(|due| *due <= now).is_none() {
            return Ok(());
        }
        for queued in self.store.queued_notifications()? {
            let most = if queued.attempts == 0 {
                AT_ONCE
            } else {
                REPEATS_AT_ONCE
            };
            if queued.due > now {
                self.errands.due = self.errands.due.into_iter().chain([queued.due]).min();
            } else if !self.errands.carries(queued.id)
                && self.errands.count(queued.person) < most
                && let Some(outgoing) = self.store.notification(queued.id)?
            {
                if !self
                    .store
                    .project(outgoing.project)?
                    .members
                    .contains(&queued.person)
                {
                    self.store.delete_notification(queued.id)?;
                    continue;
                }
                let card = outgoing.notification.card;
                let task = ErrandTask::Notify(Box::new(outgoing.notification), outgoing.receipt);
                self.begin_errand(
                    (queued.person, card),
                    Purpose::Notification(queued),
                    Errand {
                        environment: outgoing.environment,
                        task,
                    },
                );
            }
        }
        Ok(())
    }

    pub(crate) fn probe(
        &mut self,
        call: CallId,
        caller: Caller,
        environment: Environment,
    ) -> Reply {
        let person = caller.person("run the doctor's checks")?;
        (self.surroundings.can_run_as)(person).map_err(Refusal::AccountNotPermitted)?;
        if self.errands.count(person) >= AT_ONCE {
            return Err(Refusal::WorkerFailed(
                "too many of yours are busy. Try again shortly".into(),
            )
            .into());
        }
        let errand = Errand {
            environment: carried(environment),
            task: ErrandTask::Probe,
        };
        self.begin_errand((person, CardId(0)), Purpose::Probe(call), errand);
        Ok(None)
    }

    fn begin_errand(&mut self, of: (Uid, CardId), purpose: Purpose, errand: Errand) {
        let worker = self.ids.worker();
        self.errands
            .under_way
            .insert(worker, (of.0, purpose, errand));
        self.launch(Worker::new(Duty::Errand, worker, of));
    }

    /// Returns whether it is still wanted.
    pub(crate) fn errand_connected(&mut self, worker: WorkerId) -> bool {
        let errand = self
            .errands
            .under_way
            .get(&worker)
            .map(|(.., errand)| errand.clone());
        errand
            .map(|errand| self.output(Output::Send(worker, Down::Errand(errand))))
            .is_some()
    }

    /// `outcome` is what the worker said, or how it went without a word.
    pub(crate) fn errand_ended(
        &mut self,
        worker: WorkerId,
        outcome: Result<Up, Departure>,
    ) -> Result<(), StoreError> {
        let Some((_, purpose, _)) = self.errands.under_way.remove(&worker) else {
            return Ok(());
        };
        self.errands.due = Some(self.now.steady);
        self.output(Output::Dismiss(worker));
        let why = match &outcome {
            Err(Departure::NeverStarted(why)) => why.clone(),
            _ => "the worker ended with no result".into(),
        };
        match (purpose, outcome) {
            (Purpose::Probe(call), Ok(Up::Probed(checks))) => self.output(Output::Reply(
                call,
                Ok(serde_json::json!({"checks": checks})),
            )),
            (Purpose::Probe(call), _) => {
                self.output(Output::Reply(call, Err(Refusal::WorkerFailed(why))))
            }
            (Purpose::Notification(queued), Ok(Up::Notified(receipt))) => {
                self.note_receipt(queued, receipt)?
            }
            (Purpose::Notification(queued), _) => self.note_receipt(
                queued,
                Receipt {
                    failure: Some(why),
                    ..Receipt::default()
                },
            )?,
        }
        Ok(())
    }

    fn note_receipt(&mut self, mut queued: Queued, receipt: Receipt) -> Result<(), StoreError> {
        let (Some(failure), Some(mut outgoing)) =
            (receipt.failure, self.store.notification(queued.id)?)
        else {
            return self.store.delete_notification(queued.id);
        };
        queued.attempts += 1;
        let (card, is_last) = (
            outgoing.notification.card,
            queued.attempts >= NOTIFICATION_ATTEMPTS,
        );
        if queued.attempts == 1 || is_last {
            let (person, failure) = (self.name(queued.person), shorten(&failure, LABEL_CHARS));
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
            return self.store.delete_notification(queued.id);
        }
        outgoing.receipt.reached.extend(receipt.reached);
        queued.due = self.now.steady + retry_pause(&self.limits.delivery, queued.attempts);
        self.store.save_notification(queued, &outgoing)
    }
}
