//! The listeners: a worker for each person who is told of an open request. It shows the request on
//! their desktop, and waits for a press there or on their phone.

use std::collections::BTreeMap;

use super::{Worker, WorkerKind};
use crate::api::workers::{Down, ListenOrder};
use crate::daemon::engine::{Engine, Output};
use crate::model::card::progress::host::WorkerExit;
use crate::model::delivery::backoff::retry_pause;
use crate::model::delivery::buttons::{Asked, may_answer};
use crate::model::delivery::notification::{Channel, ListenerIdentity};
use crate::model::ids::{CardId, Uid, WorkerId};
use crate::model::time::Moment;
use crate::store::{StoreError, StoredCard};

#[derive(Debug, Clone, Copy)]
struct Listener {
    person: Uid,
    card: CardId,
    worker: Option<WorkerId>,
    /// When to check that the request is still open, and to start a worker if there is none.
    due: Option<Moment>,
    failures: usize,
}

/// Keyed by the id of the notification.
#[derive(Debug, Default)]
pub struct Listeners(BTreeMap<i64, Listener>);

impl Listeners {
    pub fn deadline(&self) -> Option<Moment> {
        self.0.values().filter_map(|listener| listener.due).min()
    }

    pub fn add(&mut self, id: i64, of: (Uid, CardId), worker: Option<WorkerId>, now: Moment) {
        let listener = Listener {
            person: of.0,
            card: of.1,
            worker,
            due: Some(now),
            failures: 0,
        };
        self.0.insert(id, listener);
    }

    fn served_by(&mut self, id: i64, worker: WorkerId) -> Option<&mut Listener> {
        let listener = self.0.get_mut(&id);
        listener.filter(|listener| listener.worker == Some(worker))
    }
}

impl Engine {
    pub(crate) fn load_listeners(&mut self) -> Result<(), StoreError> {
        for (person, outgoing) in self.store.notifications_of_requests()? {
            let (id, card) = (outgoing.notification.id, outgoing.notification.card);
            let known = outgoing.listener.filter(|it| it.boot == self.machine.boot);
            if let Some(known) = &known {
                let kind = WorkerKind::Listener(id);
                self.workers
                    .insert(Worker::new(kind, known.worker, (person, card)));
                self.workers
                    .identify(known.worker, known.process, String::new());
            }
            let worker = known.map(|known| known.worker);
            self.listeners
                .add(id, (person, card), worker, self.now.steady);
        }
        Ok(())
    }

    pub(crate) fn adopt_listeners(&mut self) {
        let ids = self.listeners.0.values().filter_map(|it| it.worker);
        let workers = ids.filter_map(|id| self.workers.get(id));
        let adoptions = workers.filter_map(|it| Some(Output::Adopt(it.label, it.process?)));
        self.batch.outputs.0.extend(adoptions);
    }

    /// Ends the listeners whose request is over, and starts those that are due.
    pub(crate) fn reconcile_listeners(&mut self) -> Result<(), StoreError> {
        let now = self.now.steady;
        let is_due = |listener: &Listener| listener.due.is_some_and(|due| due <= now);
        let concerned: Vec<_> = (self.listeners.0.iter())
            .filter(|(_, listener)| is_due(listener) || self.batch.saved.contains(&listener.card))
            .map(|(id, listener)| (*id, *listener))
            .collect();
        for (id, mut listener) in concerned {
            if self.open_request(id, listener.card)?.is_none() {
                self.end_listener(id, true)?;
            } else if is_due(&listener) {
                if listener.worker.is_none() {
                    let (worker, of) = (self.ids.worker(), (listener.person, listener.card));
                    let new = Worker::new(WorkerKind::Listener(id), worker, of);
                    self.workers.launch(new, &mut self.batch.outputs);
                    listener.worker = Some(worker);
                }
                listener.due = None;
                self.listeners.0.insert(id, listener);
            }
        }
        Ok(())
    }

    /// The card and the request of a notification, while that request is open.
    fn open_request(
        &self,
        id: i64,
        card: CardId,
    ) -> Result<Option<(StoredCard, Asked)>, StoreError> {
        let asked = self.store.notification(id)?;
        let asked = asked.and_then(|outgoing| outgoing.appearance.asked);
        let both = self.store.card(card)?.zip(asked);
        Ok(both.filter(|(stored, asked)| asked.is_open_on(&stored.card)))
    }

    /// Sends a listener its order, and stores who it is for the next daemon. Returns whether the
    /// worker is still wanted.
    pub(crate) fn order_listener(&mut self, id: i64, worker: WorkerId) -> Result<bool, StoreError> {
        let (Some(_), Some(process), Some(mut outgoing)) = (
            self.listeners.served_by(id, worker),
            self.workers.get(worker).and_then(|known| known.process),
            self.store.notification(id)?,
        ) else {
            return Ok(false);
        };
        let identity = Some(ListenerIdentity {
            worker,
            boot: self.machine.boot.clone(),
            process,
        });
        if outgoing.listener != identity {
            outgoing.listener = identity;
            self.store.update_notification(&outgoing)?;
        }
        let order = ListenOrder {
            environment: outgoing.environment,
            notification: outgoing.notification,
            appearance: outgoing.appearance,
        };
        self.batch
            .outputs
            .send(worker, Down::Listen(Box::new(order)));
        Ok(true)
    }

    /// Handles a listener's result: the token of a press, or `None` if no press can come.
    pub(crate) fn listener_heard(
        &mut self,
        id: i64,
        worker: WorkerId,
        token: Option<String>,
    ) -> Result<(), StoreError> {
        let Some(&mut Listener { person, card, .. }) = self.listeners.served_by(id, worker) else {
            return Ok(());
        };
        if let Some(token) = &token
            && let Some((stored, asked)) = self.open_request(id, card)?
            && let Some(button) = asked.button(token)
            && may_answer(
                person,
                &stored.card,
                &self.store.project(stored.card.project)?,
            )
        {
            let words = [button.answer.clone()];
            let (answered, _) = self.update(stored, |card, step| {
                card.answer(&words, Some(&asked.request), step)
            })?;
            if answered.is_ok() {
                let person = self.names.of(person);
                tracing::info!(card = card.0, "card {card}: {person} answered by a button");
            }
        }
        self.end_listener(id, token.is_some())
    }

    pub(crate) fn listener_gone(&mut self, id: i64, worker: WorkerId, exit: &WorkerExit) {
        let Some(listener) = self.listeners.served_by(id, worker) else {
            return;
        };
        listener.worker = None;
        listener.due = Some(self.now.steady);
        if !matches!(exit, WorkerExit::Vanished) {
            listener.failures += 1;
            let pause = retry_pause(&self.limits.delivery, listener.failures);
            listener.due = Some(self.now.steady + pause);
        }
    }

    /// Dismisses the listener and forgets its tokens. If the request `is_over`, a phone that has not
    /// been reached yet is not told of it any more.
    fn end_listener(&mut self, id: i64, is_over: bool) -> Result<(), StoreError> {
        let worker = self.listeners.0.remove(&id).and_then(|it| it.worker);
        self.batch.outputs.dismiss(worker);
        let Some(mut outgoing) = self.store.notification(id)? else {
            return Ok(());
        };
        (outgoing.appearance.asked, outgoing.listener) = (None, None);
        (outgoing.receipt.reached).extend(is_over.then_some(Channel::Ntfy));
        self.store.update_notification(&outgoing)
    }
}
