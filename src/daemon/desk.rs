//! Where calls from the socket and from the bus are handed to the engine, on the same terms.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use super::engine::{CallId, Input, Peer};
use super::seats::{Seat, Seats};
use super::settings::Settings;
use crate::api::calls::Call;
use crate::api::varlink::Claim;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::sys::process;
use crate::sys::shared::Shared;

pub type Outcome = Result<Value, Refusal>;

pub struct Desk {
    inputs: mpsc::Sender<Input>,
    settings: Settings,
    seats: Seats,
    visits: watch::Sender<()>,
    last_call: AtomicU64,
    unanswered: Shared<BTreeMap<CallId, oneshot::Sender<Outcome>>>,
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

impl Desk {
    pub fn new(inputs: mpsc::Sender<Input>, settings: Settings) -> Self {
        Self {
            inputs,
            settings,
            seats: Seats::default(),
            visits: watch::Sender::new(()),
            last_call: AtomicU64::new(0),
            unanswered: Shared::default(),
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

    /// Fails if the caller has `hung_up` before the reply. The call is made in any case.
    pub async fn ask(
        &self,
        peer: Peer,
        call: Call,
        hung_up: impl Future<Output = ()>,
    ) -> io::Result<Outcome> {
        if let Err(why) = self.settings.admit(peer.uid).await {
            return Ok(Err(Refusal::AccountNotPermitted(why)));
        }
        let id = CallId(self.last_call.fetch_add(1, Ordering::Relaxed));
        let (caller, outcome) = oneshot::channel();
        self.unanswered.lock().insert(id, caller);
        self.inputs
            .send(Input::Call(id, peer, call))
            .await
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        tokio::select! {
            outcome = outcome => outcome.map_err(io::Error::other),
            () = hung_up => {
                self.unanswered.lock().remove(&id);
                let _ = self.inputs.send(Input::Hangup(id)).await;
                Err(io::ErrorKind::BrokenPipe.into())
            }
        }
    }

    pub fn reply(&self, call: CallId, outcome: Outcome) {
        if let Some(caller) = self.unanswered.lock().remove(&call) {
            // The caller may have hung up meanwhile.
            let _ = caller.send(outcome);
        }
    }
}
