//! Where calls from the socket and from the bus are handed to the engine, on the same terms.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::connection_limit::{Seat, Seats};
use crate::api::calls::Call;
use crate::api::replies::Mode;
use crate::api::varlink::Claim;
use crate::daemon::accounts::Accounts;
use crate::daemon::engine::{Input, Peer};
use crate::daemon::inbox::{Inbox, Kind, Lane, NO_HOLD, Outcome};
use crate::daemon::settings::Settings;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::sys::{accounts, process};

pub struct Desk {
    inbox: Arc<Inbox>,
    accounts: Arc<Accounts>,
    settings: Settings,
    seats: Seats,
    visits: watch::Sender<()>,
}

/// Has a stopping daemon wait a moment, until it is dropped.
pub type Visit = watch::Receiver<()>;

/// The process that made a connection, which may have ended since and left its pid to another's.
pub fn peer(uid: Uid, pid: Option<i32>) -> Peer {
    let ancestry = pid.and_then(process::ancestry);
    let ancestry = ancestry.filter(|line| process::runs_as(line[0].id, uid));
    Peer {
        uid,
        ancestry: ancestry.map(|line| line.iter().map(|stat| stat.id).collect()),
        claim: Claim::default(),
    }
}

/// The lane of an agent's calls, or else of a person's calls about one card, or else of their
/// calls of one method. So a loop that starts a new `stib` each time stays in one lane.
pub fn lane_of(peer: &Peer, call: &Call) -> Lane {
    let agent = peer.claim.nonce.as_ref().or(peer.claim.session.as_ref());
    let lane = match agent.map(String::as_str).or(call.card()) {
        Some(origin) => lane(peer.uid, origin),
        None => lane(peer.uid, std::mem::discriminant(call)),
    };
    match call {
        Call::Changes { .. } => Lane {
            kind: Kind::Background,
            ..lane
        },
        _ => lane,
    }
}

pub fn lane(person: Uid, origin: impl Hash) -> Lane {
    let mut hasher = DefaultHasher::new();
    origin.hash(&mut hasher);
    Lane {
        person,
        kind: Kind::Call,
        key: hasher.finish(),
    }
}

impl Desk {
    pub fn new(inbox: Arc<Inbox>, accounts: Arc<Accounts>, settings: Settings) -> Self {
        Self {
            inbox,
            accounts,
            settings,
            seats: Seats::default(),
            visits: watch::Sender::new(()),
        }
    }

    pub fn seat(&self, uid: Uid) -> Result<Seat, Refusal> {
        let most = self.settings.limits().people.connections;
        (self.seats.take(uid, most)).ok_or(Refusal::ConnectionLimit(most))
    }

    pub fn visit(&self) -> Visit {
        self.visits.subscribe()
    }

    pub async fn deserted(&self) {
        self.visits.closed().await;
    }

    pub fn charge(&self, lane: Lane, cost: Duration) {
        self.inbox.charge(lane, cost);
    }

    /// For a request that the engine has no part in, so that a flood of them is slowed too.
    pub async fn await_turn(&self, lane: Lane) {
        self.inbox.submit(lane, Vec::new(), None).taken().await;
    }

    /// Fails if the caller has `hung_up` before the reply. The call is made in any case.
    pub async fn ask(
        &self,
        lane: Lane,
        peer: Peer,
        call: Call,
        hung_up: impl Future<Output = ()>,
    ) -> io::Result<Outcome> {
        if let Err(refusal) = self.admit(peer.uid, &call).await {
            self.await_turn(lane).await;
            return Ok(Err(refusal));
        }
        let (id, outcome) = self.inbox.new_call();
        let mut submitted = (self.inbox).submit(lane, vec![Input::Call(id, peer, call)], None);
        tokio::select! {
            outcome = outcome => outcome.map_err(io::Error::other),
            () = hung_up => {
                self.inbox.forget_call(id);
                // The connection keeps its seat meanwhile, which bounds the calls that wait.
                submitted.taken().await;
                self.inbox.submit(lane, vec![Input::Hangup(id)], NO_HOLD);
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
        // A directory service may take its time.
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
