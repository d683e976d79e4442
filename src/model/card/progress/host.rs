//! A card's record of its host, the worker that holds its conversation.

use crate::model::agent::{Answer, Rule, Usage};
use crate::model::ids::{ProcessId, WaitId, WorkerId};

#[derive(Debug, Clone, PartialEq)]
pub struct Host {
    pub worker: WorkerId,
    /// `None` until the host first connects. Before that it has done nothing, and can be forgotten.
    pub identity: Option<HostIdentity>,
    /// The number of the last turn that was sent to the host.
    pub offered: u64,
    /// The serial of the last turn end that was stored.
    pub acknowledged: u64,
    /// The serial of the last terminal news that was stored.
    pub acknowledged_news: u64,
    /// A request's id and a person's answer, kept until the host shows that it has the answer.
    pub answer: Option<(String, Answer)>,
    pub busy: bool,
    /// The host has been dismissed, and has not exited yet.
    pub leaving: bool,
    /// The host relays for a session in a person's terminal.
    pub is_relay: bool,
    /// The host's conversation is no longer the card's, so its reports are ignored.
    pub disowned: bool,
    /// The model has answered this host's agent at least once.
    pub model_answered: bool,
    /// Waits that this host's agent has armed, and that may depend on processes that it started.
    pub armed_waits: Vec<WaitId>,
    /// The part of the card's usage that this host has reported.
    pub usage: Usage,
    /// The rules that the card has dropped, and that this host goes on reporting.
    pub forgotten_rules: Vec<Rule>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HostIdentity {
    pub boot: String,
    pub process: ProcessId,
    pub nonce_hash: String,
}

/// How a worker ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WorkerExit {
    NeverStarted(String),
    Exited,
    /// The worker was already gone when the daemon started.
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
            usage: Usage::default(),
            forgotten_rules: Vec::new(),
        }
    }
}
