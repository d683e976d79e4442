//! The steps that every verb that arms a wait shares.

use crate::api::replies::Status;
use crate::cli::render::output::note;
use crate::cli::setup::adoption::find_for_arming;
use crate::client::caveat::caveat;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;

/// A connection over which to arm a wait, and the daemon's status from just before.
pub struct ArmingClient {
    pub daemon: Daemon,
    pub status: Status,
}

impl ArmingClient {
    /// Connects to the daemon. If the caller is a session in a terminal, this gives it a card.
    pub fn begin() -> Result<Self, Failure> {
        let mut daemon = find_for_arming()?;
        let status = daemon.status()?;
        Ok(Self { daemon, status })
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.status.features.iter().any(|feature| feature == name)
    }

    /// Warns if the new wait will pause at a logout or a reboot.
    pub fn warn_if_wait_may_pause(&self) {
        if let Some(caveat) = caveat(&self.status) {
            note(&caveat);
        }
        if !self.has_feature("waits") {
            note("the running stibd is older than its workers, which may fail. Restart it");
        }
    }

    /// The line that tells an agent to end its turn, finished by `when`. `None` for a person.
    pub fn end_turn_advice(&self, when: &str) -> Option<String> {
        let advice = |_| format!("End your turn now. Stib resumes this conversation {when}.");
        self.status.card.map(advice)
    }
}
