//! Decides what an interrupted turn means. An agent reports the same interruption when the person
//! presses Escape and when its terminal is closed. After Escape the daemon's message counts as
//! delivered, but after a close the daemon must send it again. So a relay waits a moment, and then
//! looks at whether the session is still there.

use std::time::Instant;

use super::connection::Report;
use super::record::ABANDONED;
use crate::model::agent::Ending;

/// A turn that has stopped before its end, for a reason that is not known yet.
#[derive(Clone, Copy)]
pub struct Interruption {
    /// By this time, a session that is closing has shown it.
    pub decide_at: Instant,
}

/// Which terminal still has the conversation open.
#[derive(Clone, Copy)]
pub enum StillOpen {
    /// The terminal in which the turn ran.
    SameTerminal,
    OtherTerminal,
    Nowhere,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Undecided,
    Ended(Ending),
    /// The session is closing. The turn gets no end, so the daemon sends it to the next host.
    SendAgain,
}

impl Interruption {
    /// If the turn is the daemon's (`is_ours`), its message was taken, whatever the verdict.
    pub fn begin(is_ours: bool, decide_at: Instant, report: &mut Report) -> Self {
        if is_ours {
            report.accept();
        }
        Self { decide_at }
    }

    /// `has_gone_on` ends the wait early: the session has had another prompt or turn since.
    pub fn verdict(self, now: Instant, has_gone_on: bool, still_open: StillOpen) -> Verdict {
        match still_open {
            _ if now < self.decide_at && !has_gone_on => Verdict::Undecided,
            StillOpen::SameTerminal => Verdict::Ended(Ending::Interrupted),
            // The relay stays for the other terminal, so only a failure brings the turn back.
            StillOpen::OtherTerminal => Verdict::Ended(Ending::Error(ABANDONED.into())),
            StillOpen::Nowhere => Verdict::SendAgain,
        }
    }
}
