//! The interface between a relay and one agent's session in a terminal.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use crate::agents::protocol::session::{Prompt, Session};
use crate::model::agent::{Answer, Ending, EntryKind, TerminalNews};

pub trait TerminalConnection {
    /// The descriptors that become readable when the session changes.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;
    /// When to update again, if no descriptor is readable before then.
    fn next_update(&self) -> Option<Instant>;
    /// Holds the daemon's message until the session is idle.
    fn offer(&mut self, prompt: Prompt);
    /// Takes back the offered message.
    fn withdraw(&mut self);
    /// Answers a request, for an agent that takes answers from outside its terminal.
    fn answer(&mut self, _request: &str, _answer: Answer, _report: &mut Report) {}
    /// Reports what has happened in the session, and gives it any offered message if it is idle.
    fn update(&mut self, report: &mut Report) -> io::Result<SessionState>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionState {
    /// The session could take a message now.
    Idle,
    Busy,
    /// The session is starting or exiting, or does not say what it does.
    Unknown,
    Closed,
}

/// The session state and news that a relay has yet to send to the daemon.
#[derive(Default)]
pub struct Report {
    pub session: Session,
    pub news: Vec<TerminalNews>,
    /// The number of the daemon's turn that has not ended.
    pub turn: Option<u64>,
}

impl Report {
    /// Records that the session has taken the daemon's message. If the daemon has to send the
    /// message again after this, it marks it as a repeat.
    pub fn accept(&mut self) {
        if let Some(number) = self.turn {
            self.session.begin_turn(number);
        }
    }

    /// Ends the daemon's turn if `is_ours`, or else a turn that began in the terminal.
    pub fn end_turn(&mut self, is_ours: bool, ending: Ending, reply: String) {
        if is_ours {
            self.accept();
            self.turn = None;
        }
        self.session.snapshot.model_answered |= ending == Ending::Success;
        self.session.transcribe(EntryKind::Reply, reply.clone());
        self.session.end_turn(is_ours, ending, reply);
    }
}
