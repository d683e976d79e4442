//! `org.stib.Stib1` on D-Bus. Each method is the Varlink method of its name: an empty string or a
//! zero stands for a parameter that is left out, and the dictionary has the reply's fields.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use zbus::Connection;
use zbus::fdo::DBusProxy;
use zbus::message::Header;
use zbus::object_server::SignalEmitter;

use super::Bus;
use super::error::Error;
use super::signals::{Subscriber, Subscribers, departure};
use crate::api::bus::{Dictionary, dictionary};
use crate::api::calls::Call;
use crate::daemon::engine::Peer;
use crate::daemon::server::connection_limit::ConnectionPermit;
use crate::daemon::server::dispatcher;
use crate::model::ids::{CardId, Uid, WaitId};
use crate::model::refusal::Refusal;

/// The limit on a reply's JSON. A bus disconnects a client that sends more than 32 MiB at once.
const REPLY_BYTES: usize = 8 * 1024 * 1024;

/// Roughly what a call's messages cost the daemon and the bus, which cannot be measured here.
const BUS_CALL_COST: Duration = Duration::from_micros(300);

type Reply = Dictionary<'static>;

pub struct Stib {
    bus: Arc<Bus>,
    subscribers: Arc<Subscribers>,
}

fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

impl Stib {
    pub fn new(bus: Arc<Bus>, subscribers: Arc<Subscribers>) -> Self {
        Self { bus, subscribers }
    }

    async fn caller(
        &self,
        connection: &Connection,
        header: &Header<'_>,
    ) -> Result<(Peer, ConnectionPermit), Refusal> {
        let credentials = async {
            let driver = DBusProxy::new(connection).await.ok()?;
            let sender = header.sender()?.clone();
            let known = driver
                .get_connection_credentials(sender.into())
                .await
                .ok()?;
            Some((Uid(known.unix_user_id()?), known.process_id()))
        };
        let (uid, pid) = credentials.await.ok_or(Refusal::CallerUnseen)?;
        let permit = self.bus.dispatcher.connection_permit(uid)?;
        Ok((dispatcher::peer(uid, pid.map(u32::cast_signed)), permit))
    }

    async fn ask(
        &self,
        connection: &Connection,
        header: &Header<'_>,
        call: Call,
    ) -> Result<Value, Error> {
        let _shutdown_guard = self.bus.dispatcher.shutdown_guard();
        let (peer, _permit) = self.caller(connection, header).await?;
        let origin = dispatcher::origin_of(&peer, &call);
        self.bus.dispatcher.charge(origin, BUS_CALL_COST);
        Ok(self
            .bus
            .dispatcher
            .ask(origin, peer, call, pending())
            .await??)
    }

    async fn pass(
        &self,
        connection: &Connection,
        header: Header<'_>,
        call: Call,
    ) -> Result<Reply, Error> {
        let reply = self.ask(connection, &header, call).await?;
        if reply.to_string().len() > REPLY_BYTES {
            let why = "the reply is too large for D-Bus. Ask on Stib's socket, without --bus";
            return Err(Refusal::Invalid(why.into()).into());
        }
        Ok(dictionary(&reply))
    }
}

#[zbus::interface(name = "org.stib.Stib1")]
impl Stib {
    /// The daemon, and what it holds for the caller.
    #[zbus(out_args("reply"))]
    async fn status(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
    ) -> Result<Reply, Error> {
        self.pass(connection, header, Call::Status {}).await
    }

    /// One page of cards, oldest first. The reply's `next` is the `after` of the next page.
    #[zbus(out_args("reply"))]
    async fn list_cards(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        project: String,
        after: i64,
        all: bool,
    ) -> Result<Reply, Error> {
        let call = Call::ListCards {
            project: given(project),
            after: (after != 0).then_some(CardId(after)),
            all: Some(all),
        };
        self.pass(connection, header, call).await
    }

    #[zbus(out_args("reply"))]
    async fn get_card(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
    ) -> Result<Reply, Error> {
        let card = given(card);
        self.pass(connection, header, Call::GetCard { card }).await
    }

    /// One page of waits of every kind. With no card, those of all the caller's own cards.
    #[zbus(out_args("reply"))]
    async fn get_waits(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        after: i64,
    ) -> Result<Reply, Error> {
        let call = Call::GetWaits {
            card: given(card),
            after: (after != 0).then_some(CardId(after)),
        };
        self.pass(connection, header, call).await
    }

    /// One wait of any kind, with its options.
    #[zbus(out_args("reply"))]
    async fn get_wait(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let call = Call::GetWait {
            card: given(card),
            id: WaitId(id),
        };
        self.pass(connection, header, call).await
    }

    /// Needs either `ids` or `all`.
    #[zbus(out_args("reply"))]
    async fn cancel_waits(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        ids: Vec<i64>,
        all: bool,
    ) -> Result<Reply, Error> {
        let call = Call::CancelWaits {
            card: given(card),
            ids: ids.into_iter().map(WaitId).collect(),
            all: Some(all),
        };
        self.pass(connection, header, call).await
    }

    /// A card's monitors, card watches and Actions watches.
    #[zbus(out_args("reply"))]
    async fn list_waits(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
    ) -> Result<Reply, Error> {
        let card = given(card);
        self.pass(connection, header, Call::ListWaits { card })
            .await
    }

    #[zbus(out_args("reply"))]
    async fn show_monitor(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(connection, header, Call::ShowMonitor { card, id })
            .await
    }

    #[zbus(out_args("reply"))]
    async fn actions_status(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        watch_id: String,
    ) -> Result<Reply, Error> {
        let (card, watch_id) = (given(card), given(watch_id));
        let call = Call::ActionsStatus { card, watch_id };
        self.pass(connection, header, call).await
    }

    /// Replies once the command and its descendants are gone.
    #[zbus(out_args("reply"))]
    async fn remove_monitor(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(connection, header, Call::RemoveMonitor { card, id })
            .await
    }

    #[zbus(out_args("reply"))]
    async fn unwatch(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(connection, header, Call::Unwatch { card, id })
            .await
    }

    /// Needs either `watch_id` or `all`.
    #[zbus(out_args("reply"))]
    async fn stop_actions(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        watch_id: String,
        all: bool,
    ) -> Result<Reply, Error> {
        let call = Call::StopActions {
            card: given(card),
            watch_id: given(watch_id),
            all: Some(all),
        };
        self.pass(connection, header, call).await
    }

    #[zbus(out_args("reply"))]
    async fn send(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        text: String,
        automation: bool,
    ) -> Result<Reply, Error> {
        let call = Call::Send {
            card,
            text,
            automation: Some(automation),
        };
        self.pass(connection, header, call).await
    }

    /// Sends this connection the signals that its caller may see, until either side leaves the bus.
    async fn subscribe(
        &self,
        #[zbus(connection)] connection: &Connection,
        #[zbus(header)] header: Header<'_>,
        #[zbus(signal_emitter)] emitter: SignalEmitter<'_>,
    ) -> Result<(), Error> {
        let name = header.sender().ok_or(Refusal::CallerUnseen)?.to_owned();
        // Watch for the caller's departure before looking it up, so that it cannot leave unnoticed.
        let departure = departure(connection, name.clone()).await;
        let departure = departure.map_err(std::io::Error::other)?;
        let removed = self.subscribers.add(&name);
        let subscriber = async {
            let (peer, permit) = self.caller(connection, &header).await?;
            let dispatcher = Arc::clone(&self.bus.dispatcher);
            let now = Call::Changes { cursor: None };
            let origin = dispatcher::origin_of(&peer, &now);
            let cursor = dispatcher
                .ask(origin, peer.clone(), now, pending())
                .await??["cursor"]
                .as_u64();
            Ok::<_, Error>(Subscriber {
                dispatcher,
                peer,
                emitter: emitter.into_owned().set_destination(name.clone().into()),
                cursor,
                permit: Some(permit),
            })
        };
        let subscriber = subscriber.await;
        let subscriber = subscriber.inspect_err(|_| self.subscribers.remove(&name))?;
        let subscribers = Arc::clone(&self.subscribers);
        tokio::spawn(async move {
            let mut following = pin!(subscriber.follow(removed));
            tokio::select! {
                ended = &mut following => return ended,
                () = departure => subscribers.remove(&name),
            }
            following.await
        });
        Ok(())
    }

    fn unsubscribe(&self, #[zbus(header)] header: Header<'_>) {
        if let Some(name) = header.sender() {
            self.subscribers.remove(name);
        }
    }

    #[zbus(signal)]
    pub async fn state_changed(to: &SignalEmitter<'_>, card: i64, state: &str) -> zbus::Result<()>;

    #[zbus(signal)]
    pub async fn card_deleted(to: &SignalEmitter<'_>, card: i64) -> zbus::Result<()>;

    /// The settled record of an Actions watch. It goes to the card's owner alone.
    #[zbus(signal)]
    pub async fn actions_settled(
        to: &SignalEmitter<'_>,
        card: i64,
        record: Dictionary<'_>,
    ) -> zbus::Result<()>;

    /// Signals were lost, so read again what you need.
    #[zbus(signal)]
    pub async fn changes_missed(to: &SignalEmitter<'_>) -> zbus::Result<()>;

    /// The daemon has ended the subscription. Subscribing again says why, or renews it.
    #[zbus(signal)]
    pub async fn unsubscribed(to: &SignalEmitter<'_>) -> zbus::Result<()>;

    #[zbus(property(emits_changed_signal = "const"))]
    fn version(&self) -> &str {
        env!("CARGO_PKG_VERSION")
    }

    /// `system` or `user`.
    #[zbus(property(emits_changed_signal = "const"))]
    fn launcher(&self) -> String {
        self.bus.mode.to_string()
    }

    /// Where the daemon speaks Varlink.
    #[zbus(property(emits_changed_signal = "const"))]
    fn socket(&self) -> String {
        self.bus.socket.to_string_lossy().into()
    }

    /// The line that `systemctl status` shows.
    #[zbus(property)]
    pub fn summary(&self) -> String {
        self.bus.summary.borrow().clone()
    }
}
