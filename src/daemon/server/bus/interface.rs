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
use super::signals::{Listener, Listeners, departure};
use crate::api::bus::{Dictionary, dictionary};
use crate::api::calls::Call;
use crate::daemon::engine::Peer;
use crate::daemon::server::connection_limit::Seat;
use crate::daemon::server::dispatcher;
use crate::model::ids::{CardId, Uid, WaitId};
use crate::model::refusal::Refusal;

/// Of a reply's JSON. A bus cuts off whoever sends it more than 32 MiB at once.
const REPLY_BYTES: usize = 8 * 1024 * 1024;

/// Roughly what a call's messages cost the daemon and the bus, which cannot be measured here.
const BUS_CALL_COST: Duration = Duration::from_micros(300);

type Reply = Dictionary<'static>;

pub struct Stib {
    bus: Arc<Bus>,
    listeners: Arc<Listeners>,
}

fn given(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

impl Stib {
    pub fn new(bus: Arc<Bus>, listeners: Arc<Listeners>) -> Self {
        Self { bus, listeners }
    }

    async fn caller(&self, on: &Connection, header: &Header<'_>) -> Result<(Peer, Seat), Refusal> {
        let credentials = async {
            let (driver, sender) = (DBusProxy::new(on).await.ok()?, header.sender()?.clone());
            let known = driver
                .get_connection_credentials(sender.into())
                .await
                .ok()?;
            Some((Uid(known.unix_user_id()?), known.process_id()))
        };
        let (uid, pid) = credentials.await.ok_or(Refusal::CallerUnseen)?;
        let seat = self.bus.desk.seat(uid)?;
        Ok((dispatcher::peer(uid, pid.map(u32::cast_signed)), seat))
    }

    async fn ask(&self, on: &Connection, header: &Header<'_>, call: Call) -> Result<Value, Error> {
        let _visit = self.bus.desk.visit();
        let (peer, _seat) = self.caller(on, header).await?;
        let lane = dispatcher::lane_of(&peer, &call);
        self.bus.desk.charge(lane, BUS_CALL_COST);
        Ok(self.bus.desk.ask(lane, peer, call, pending()).await??)
    }

    async fn pass(&self, on: &Connection, header: Header<'_>, call: Call) -> Result<Reply, Error> {
        let reply = self.ask(on, &header, call).await?;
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
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
    ) -> Result<Reply, Error> {
        self.pass(on, header, Call::Status {}).await
    }

    /// One page of cards, oldest first. The reply's `next` is the `after` of the next page.
    #[zbus(out_args("reply"))]
    async fn list_cards(
        &self,
        #[zbus(connection)] on: &Connection,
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
        self.pass(on, header, call).await
    }

    #[zbus(out_args("reply"))]
    async fn get_card(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
    ) -> Result<Reply, Error> {
        let card = given(card);
        self.pass(on, header, Call::GetCard { card }).await
    }

    /// A card's monitors, card watches and Actions watches.
    #[zbus(out_args("reply"))]
    async fn list_waits(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
    ) -> Result<Reply, Error> {
        let card = given(card);
        self.pass(on, header, Call::ListWaits { card }).await
    }

    #[zbus(out_args("reply"))]
    async fn show_monitor(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(on, header, Call::ShowMonitor { card, id }).await
    }

    #[zbus(out_args("reply"))]
    async fn actions_status(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        watch_id: String,
    ) -> Result<Reply, Error> {
        let (card, watch_id) = (given(card), given(watch_id));
        let call = Call::ActionsStatus { card, watch_id };
        self.pass(on, header, call).await
    }

    /// Replies once the command and its descendants are gone.
    #[zbus(out_args("reply"))]
    async fn remove_monitor(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(on, header, Call::RemoveMonitor { card, id })
            .await
    }

    #[zbus(out_args("reply"))]
    async fn unwatch(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        card: String,
        id: i64,
    ) -> Result<Reply, Error> {
        let (card, id) = (given(card), WaitId(id));
        self.pass(on, header, Call::Unwatch { card, id }).await
    }

    /// Needs either `watch_id` or `all`.
    #[zbus(out_args("reply"))]
    async fn stop_actions(
        &self,
        #[zbus(connection)] on: &Connection,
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
        self.pass(on, header, call).await
    }

    #[zbus(out_args("reply"))]
    async fn send(
        &self,
        #[zbus(connection)] on: &Connection,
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
        self.pass(on, header, call).await
    }

    /// Has this connection sent the signals that its caller may see, until either side leaves the bus.
    async fn subscribe(
        &self,
        #[zbus(connection)] on: &Connection,
        #[zbus(header)] header: Header<'_>,
        #[zbus(signal_emitter)] emitter: SignalEmitter<'_>,
    ) -> Result<(), Error> {
        let name = header.sender().ok_or(Refusal::CallerUnseen)?.to_owned();
        // Watched before it is looked up, so that it cannot leave the bus unnoticed.
        let departure = departure(on, name.clone()).await;
        let departure = departure.map_err(std::io::Error::other)?;
        let removed = self.listeners.add(&name);
        let listener = async {
            let (peer, seat) = self.caller(on, &header).await?;
            let (desk, now) = (Arc::clone(&self.bus.desk), Call::Changes { cursor: None });
            let lane = dispatcher::lane_of(&peer, &now);
            let cursor = desk.ask(lane, peer.clone(), now, pending()).await??["cursor"].as_u64();
            Ok::<_, Error>(Listener {
                desk,
                peer,
                emitter: emitter.into_owned().set_destination(name.clone().into()),
                cursor,
                seat: Some(seat),
            })
        };
        let listener = listener.await;
        let listener = listener.inspect_err(|_| self.listeners.remove(&name))?;
        let listeners = Arc::clone(&self.listeners);
        tokio::spawn(async move {
            let mut following = pin!(listener.follow(removed));
            tokio::select! {
                ended = &mut following => return ended,
                () = departure => listeners.remove(&name),
            }
            following.await
        });
        Ok(())
    }

    fn unsubscribe(&self, #[zbus(header)] header: Header<'_>) {
        if let Some(name) = header.sender() {
            self.listeners.remove(name);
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
