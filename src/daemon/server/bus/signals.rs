//! D-Bus signals. A broadcast would reach every user, so the daemon follows the engine's changes
//! for each subscriber, with that subscriber's rights, and sends the signals to it alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use zbus::Connection;
use zbus::fdo::DBusProxy;
use zbus::names::UniqueName;
use zbus::object_server::SignalEmitter;

use super::interface::Stib;
use crate::api::bus::dictionary;
use crate::api::calls::Call;
use crate::api::replies::{Change, ChangeKind, Changes, Mode};
use crate::api::varlink::Claim;
use crate::daemon::engine::Peer;
use crate::daemon::server::connection_limit::ConnectionPermit;
use crate::daemon::server::dispatcher::{self, Dispatcher};
use crate::model::ids::Uid;
use crate::sys::accounts;

/// The subscribers, by bus name. Dropping a sender ends that subscriber's task.
#[derive(Default)]
pub struct Subscribers(Mutex<BTreeMap<String, oneshot::Sender<()>>>);

pub struct Subscriber {
    pub dispatcher: Arc<Dispatcher>,
    pub peer: Peer,
    pub emitter: SignalEmitter<'static>,
    pub cursor: Option<u64>,
    pub permit: Option<ConnectionPermit>,
}

/// Returns a future that ends when `name` has left the bus. The daemon subscribes to departures
/// only while such a future exists, since otherwise any use of the bus would wake it.
pub async fn departure(
    bus: &Connection,
    name: UniqueName<'static>,
) -> zbus::Result<impl Future<Output = ()> + use<>> {
    let driver = DBusProxy::new(bus).await?;
    let mut departures = driver
        .receive_name_owner_changed_with_args(&[(2, "")])
        .await?;
    Ok(async move {
        while let Some(signal) = departures.next().await
            && !signal.args().is_ok_and(|gone| *gone.name() == name)
        {}
    })
}

impl Subscribers {
    /// Registers a subscriber. The returned receiver ends when the subscriber is removed.
    pub fn add(&self, name: &UniqueName) -> oneshot::Receiver<()> {
        let (sender, removed) = oneshot::channel();
        self.0.lock().insert(name.to_string(), sender);
        removed
    }

    pub fn remove(&self, name: &str) {
        self.0.lock().remove(name);
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// Makes the daemon send signals to itself, where `busctl monitor` sees them. Only a bus's
    /// owner can monitor it, so these are the signals that the owner may see.
    pub fn add_monitors(&self, dispatcher: &Arc<Dispatcher>, mode: Mode, emitter: &SignalEmitter) {
        let Some(own) = emitter.connection().unique_name() else {
            return;
        };
        let subscriber = Subscriber {
            dispatcher: Arc::clone(dispatcher),
            peer: Peer {
                uid: match mode {
                    Mode::System => Uid::ROOT,
                    _ => accounts::current(),
                },
                ancestry: Some(Vec::new()),
                claim: Claim::default(),
            },
            emitter: emitter.to_owned().set_destination(own.clone().into()),
            cursor: None,
            permit: None,
        };
        tokio::spawn(subscriber.follow(self.add(own)));
    }
}

impl Subscriber {
    pub async fn follow(mut self, mut removed: oneshot::Receiver<()>) -> zbus::Result<()> {
        let _permit = self.permit.take();
        while removed.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
            let call = Call::Changes {
                cursor: self.cursor,
            };
            let gone = async { drop((&mut removed).await) };
            let origin = dispatcher::origin_of(&self.peer, &call);
            let outcome = self
                .dispatcher
                .ask(origin, self.peer.clone(), call, gone)
                .await?;
            let Some(changes) = outcome
                .ok()
                .and_then(|reply| serde_json::from_value::<Changes>(reply).ok())
            else {
                return Stib::unsubscribed(&self.emitter).await;
            };
            if changes.missed {
                Stib::changes_missed(&self.emitter).await?;
            }
            for change in changes.changes {
                self.signal(change).await?;
            }
            self.cursor = Some(changes.cursor);
        }
        Ok(())
    }

    async fn signal(&self, change: Change) -> zbus::Result<()> {
        let Some(card) = change.card else {
            return Ok(());
        };
        match (change.kind, change.state, change.record) {
            (ChangeKind::State, Some(state), _) => {
                Stib::state_changed(&self.emitter, card.0, &state.to_string()).await
            }
            (ChangeKind::Deleted, ..) => Stib::card_deleted(&self.emitter, card.0).await,
            (ChangeKind::ActionsSettled, _, Some(record)) => {
                Stib::actions_settled(&self.emitter, card.0, dictionary(&record)).await
            }
            _ => Ok(()),
        }
    }
}
