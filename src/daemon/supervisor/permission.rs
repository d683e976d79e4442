//! Checks that a worker's owner may run things, and waits for an account that is missing for now.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::api::workers::{Down, Role};
use crate::daemon::accounts::{Accounts, Denial};
use crate::launch::Label;
use crate::model::agent::HostOrder;

const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long after an account went missing a turn still waits for it, and how long other work
/// does. A monitor's run has to start well before the engine gives it up.
const TURN_WAIT: Duration = Duration::from_secs(600);
const OTHER_WAIT: Duration = Duration::from_secs(20);
/// A poller is never sent work again, so its owner is checked this often.
const POLLER_CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// Whether a message makes a worker do something new as its owner.
pub fn is_work(message: &Down, role: Role) -> bool {
    // A watcher reads on once its update is stored, so a busy one is checked and an idle one is not.
    (role == Role::Watcher && matches!(message, Down::Stored { .. }))
        || !matches!(
            message,
            Down::Leave
                | Down::Assign(_)
                | Down::Stored { .. }
                | Down::Unwatch(_)
                | Down::MoreOrders
                | Down::Order(
                    HostOrder::Acknowledge { .. }
                        | HostOrder::AcknowledgeNews { .. }
                        | HostOrder::Abandon { .. }
                )
        )
}

#[derive(Clone, Copy)]
pub struct Permission<'a> {
    pub accounts: &'a Accounts,
    pub label: Label,
    /// The generation of the owner's uid (see [`Accounts::generation`]) when the engine asked for
    /// the worker.
    pub generation: u64,
}

impl Permission<'_> {
    /// Whether the worker may start or take work, or else why not.
    pub async fn ask(self) -> Result<(), String> {
        let wait = match self.label.role.outlives_daemon() {
            true => TURN_WAIT,
            false => OTHER_WAIT,
        };
        loop {
            match self
                .accounts
                .permit(self.label.owner, self.generation)
                .await
            {
                Err(Denial::Unknown { since, .. }) if since.elapsed() < wait => {
                    sleep(RETRY_PAUSE).await;
                }
                permitted => return permitted.map_err(Denial::into_reason),
            }
        }
    }

    /// Returns, with the reason, when the owner of a runner, a watcher or a listener loses permission.
    /// Never returns for other workers, so a turn or a job that is under way goes on.
    pub async fn withdrawn(self) -> String {
        let mut changes = self.accounts.changes();
        loop {
            match self.label.role {
                Role::Runner | Role::Watcher | Role::Listener => drop(changes.changed().await),
                Role::Poller => drop(timeout(POLLER_CHECK_INTERVAL, changes.changed()).await),
                Role::Job | Role::Host | Role::Relay | Role::OneShot => {
                    std::future::pending().await
                }
            }
            // Boxed, since otherwise each of a thousand runners' tasks would reserve memory for
            // this future.
            if let Err(why) = Box::pin(self.ask()).await {
                return why;
            }
        }
    }
}
