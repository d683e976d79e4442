//! Hands calls from the socket and from the bus to the engine, with the same checks and limits.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::connection_limit::{ConnectionLimit, ConnectionPermit};
use crate::api::calls::Call;
use crate::api::replies::Mode;
use crate::api::varlink::Claim;
use crate::daemon::accounts::Accounts;
use crate::daemon::engine::{Input, Peer};
use crate::daemon::inbox::{Inbox, NO_HOLD, Origin, Outcome, Priority};
use crate::daemon::settings::Settings;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::sys::{accounts, process};

pub struct Dispatcher {
    inbox: Arc<Inbox>,
    accounts: Arc<Accounts>,
    settings: Settings,
    connections: ConnectionLimit,
    shutdown_guards: watch::Sender<()>,
}

/// Delays shutdown while a call is in flight.
pub type ShutdownGuard = watch::Receiver<()>;

/// Identifies the process that made a connection. Its uid is checked, since the process may have
/// exited and another user's may have its pid.
pub fn peer(uid: Uid, pid: Option<i32>) -> Peer {
    let ancestry = pid.and_then(process::ancestry);
    let ancestry = ancestry.filter(|chain| process::runs_as(chain[0].id, uid));
    Peer {
        uid,
        ancestry: ancestry.map(|chain| chain.iter().map(|stat| stat.id).collect()),
        claim: Claim::default(),
    }
}

/// The origin of a call: its agent, or else the card that it names, or else its method. So a loop
/// that starts a new `stib` each time stays one origin.
pub fn origin_of(peer: &Peer, call: &Call) -> Origin {
    let agent = peer.claim.nonce.as_ref().or(peer.claim.session.as_ref());
    let origin = match agent.map(String::as_str).or(call.card()) {
        Some(name) => call_origin(peer.uid, name),
        None => call_origin(peer.uid, std::mem::discriminant(call)),
    };
    match call {
        Call::Changes { .. } => Origin {
            priority: Priority::Background,
            ..origin
        },
        _ => origin,
    }
}

pub fn call_origin(person: Uid, name: impl Hash) -> Origin {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    Origin {
        person,
        priority: Priority::Call,
        key: hasher.finish(),
    }
}

impl Dispatcher {
    pub fn new(inbox: Arc<Inbox>, accounts: Arc<Accounts>, settings: Settings) -> Self {
        Self {
            inbox,
            accounts,
            settings,
            connections: ConnectionLimit::default(),
            shutdown_guards: watch::Sender::new(()),
        }
    }

    pub fn connection_permit(&self, uid: Uid) -> Result<ConnectionPermit, Refusal> {
        let most = self.settings.limits().people.connections;
        (self.connections.acquire(uid, most)).ok_or(Refusal::ConnectionLimit(most))
    }

    pub fn shutdown_guard(&self) -> ShutdownGuard {
        self.shutdown_guards.subscribe()
    }

    /// Returns once every [`ShutdownGuard`] is dropped.
    pub async fn calls_finished(&self) {
        self.shutdown_guards.closed().await;
    }

    pub fn charge(&self, origin: Origin, cost: Duration) {
        self.inbox.charge(origin, cost);
    }

    /// Queues an empty input for a request that never reaches the engine, so that a flood of such
    /// requests is slowed too.
    pub async fn throttle(&self, origin: Origin) {
        self.inbox.submit(origin, Vec::new(), None).taken().await;
    }

    /// Passes a call to the engine. Fails if the caller has `hung_up` before the reply, but the
    /// call is made in any case.
    pub async fn ask(
        &self,
        origin: Origin,
        peer: Peer,
        call: Call,
        hung_up: impl Future<Output = ()>,
    ) -> io::Result<Outcome> {
        if let Err(refusal) = self.admit(peer.uid, &call).await {
            self.throttle(origin).await;
            return Ok(Err(refusal));
        }
        let (id, outcome) = self.inbox.new_call();
        let mut submitted = (self.inbox).submit(origin, vec![Input::Call(id, peer, call)], None);
        tokio::select! {
            outcome = outcome => outcome.map_err(io::Error::other),
            () = hung_up => {
                self.inbox.forget_call(id);
                // The connection keeps its permit meanwhile, which bounds the queued calls.
                submitted.taken().await;
                self.inbox.submit(origin, vec![Input::Hangup(id)], NO_HOLD);
                Err(io::ErrorKind::BrokenPipe.into())
            }
        }
    }

    /// Checks the caller's account, and those that the call is about.
    async fn admit(&self, caller: Uid, call: &Call) -> Result<(), Refusal> {
        if self.settings.mode != Mode::System {
            return Ok(());
        }
        (self.settings.admit(caller).await).map_err(Refusal::AccountNotPermitted)?;
        self.accounts.confirm(caller).await?;
        if caller == Uid::ROOT && call.is_about_accounts() {
            self.accounts.confirm_all().await;
        }
        let Some(user) = call.user().map(String::from) else {
            return Ok(());
        };
        // On another thread, since a directory service may be slow.
        let found = tokio::task::spawn_blocking(move || {
            let user = user.trim();
            let named = accounts::named(user).or_else(|| accounts::named(&user.to_lowercase()));
            named.or_else(|| {
                user.parse()
                    .ok()
                    .map(Uid)
                    .filter(|uid| accounts::find(*uid).is_ok())
            })
        });
        match found.await {
            Ok(Some(uid)) => self.accounts.confirm(uid).await,
            _ => Ok(()),
        }
    }
}
