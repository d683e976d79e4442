//! What a card records of its host, the worker that holds its conversation.

use crate::model::agent::Answer;
use crate::model::ids::{ProcessId, WaitId, WorkerId};

#[derive(Debug, Clone, PartialEq)]
pub struct Host {
    pub worker: WorkerId,
    /// `None` until it first calls. Up to then it has done nothing, and can be forgotten.
    pub identity: Option<HostIdentity>,
    /// The last turn that it was sent.
    pub offered: u64,
    /// The serial of the last turn end that was stored.
    pub acknowledged: u64,
    /// The same, of the news from a terminal.
    pub acknowledged_news: u64,
    /// A person's answer to the request with this id, until the host shows that it has it.
    pub answer: Option<(String, Answer)>,
    pub busy: bool,
    pub leaving: bool,
    /// It speaks for a session in a person's terminal.
    pub is_relay: bool,
    /// Its conversation is no longer the card's.
    pub disowned: bool,
    /// The model has answered its agent.
    pub model_answered: bool,
    /// The waits that its agent has armed, and that may be for work which that agent started.
    pub armed_waits: Vec<WaitId>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HostIdentity {
    pub boot: String,
    pub process: ProcessId,
    pub nonce_hash: String,
}

/// How a worker came to be gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WorkerExit {
    NeverStarted(String),
    Exited,
    /// It was already gone when the daemon started.
    Vanished,
    Rebooted,
}

impl Host {
    pub fn new(worker: WorkerId, is_relay: bool) -> Self {
        Self {
            worker,
            identity: None,
            offered: 0,
            acknowledged: 0,
            acknowledged_news: 0,
            answer: None,
            busy: false,
            leaving: false,
            is_relay,
            disowned: false,
            model_answered: false,
            armed_waits: Vec::new(),
        }
    }
}
