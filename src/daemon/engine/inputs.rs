//! The engine's inputs and outputs.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::calls::Call;
use crate::api::replies::Mode;
use crate::api::varlink::Claim;
use crate::api::workers::{Down, Up};
use crate::launch::Label;
use crate::model::card::progress::host::WorkerExit;
use crate::model::ids::{ProcessId, Uid, WorkerId};
use crate::model::limits::Limits;
use crate::model::refusal::Refusal;
use crate::model::step::TimeZones;
use crate::model::wait::source::Plan;
use crate::sys::accounts::identity::Observation;

/// Identifies a call until it is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub u64);

/// A caller's identity from the kernel, and the caller's own claim.
#[derive(Debug, Clone)]
pub struct Peer {
    pub uid: Uid,
    pub ancestry: Option<Vec<ProcessId>>,
    pub claim: Claim,
}

#[derive(Debug)]
pub enum Input {
    Call(CallId, Peer, Call),
    Hangup(CallId),
    /// Root's observation of a uid's account. The reply is the uid's generation.
    Account(CallId, Uid, Box<Observation>),
    Connected {
        worker: WorkerId,
        process: ProcessId,
        nonce_hash: String,
    },
    Message(WorkerId, Up),
    /// The worker and all that it started are gone.
    Gone(WorkerId, WorkerExit),
    /// The deadline has come.
    Tick,
}

#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "a batch has few outputs, and none is kept"
)]
pub enum Output {
    Reply(CallId, Result<Value, Refusal>),
    Launch(Label),
    /// Supervise a worker that is recorded as already running, and make it reconnect.
    Adopt(Label, ProcessId),
    /// Dropped if the worker is not connected. The engine resends what it needs when it connects.
    Send(WorkerId, Down),
    Dismiss(WorkerId),
}

pub type AccountCheck = Box<dyn Fn(Uid) -> Result<(), String> + Send>;

/// Facts about the machine, and the functions through which the engine queries it.
pub struct MachineInfo {
    pub mode: Mode,
    pub user: Uid,
    pub boot: String,
    pub socket: PathBuf,
    /// Worker ids count up from here.
    pub random: u64,
    pub name_of: fn(Uid) -> String,
    pub uid_of: fn(&str) -> Option<Uid>,
    /// Whether the launcher can run things as an account, or else why not.
    pub can_run_as: AccountCheck,
    pub time_zones: TimeZones,
    /// Checks a wait's options, given its kind and directory. The engine's only link to sources.
    pub plan_source: fn(&str, &Value, &Path, &Limits) -> Result<Plan, Refusal>,
}

/// The outputs of one batch. They are performed only once it is committed.
#[derive(Debug, Default)]
pub struct Outputs(pub Vec<Output>);

impl Outputs {
    pub fn answer(&mut self, call: CallId, parameters: impl Serialize) {
        self.0.push(Output::Reply(call, Ok(json!(parameters))));
    }

    pub fn refuse(&mut self, call: CallId, refusal: Refusal) {
        self.0.push(Output::Reply(call, Err(refusal)));
    }

    pub fn send(&mut self, worker: WorkerId, message: Down) {
        self.0.push(Output::Send(worker, message));
    }

    pub fn dismiss(&mut self, workers: impl IntoIterator<Item = WorkerId>) {
        self.0.extend(workers.into_iter().map(Output::Dismiss));
    }
}
