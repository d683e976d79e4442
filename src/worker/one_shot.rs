//! The worker for one short task: it sends a notification or runs the doctor's checks, reports, and
//! exits.

use std::io;
use std::time::{Duration, Instant};

use super::link::Link;
use super::{environment, notifier};
use crate::api::checks::Check;
use crate::api::workers::{Down, OneShotAction, Pass, Up};
use crate::model::environment::Environment;

/// How long to wait for the daemon to send the task.
const TASK_WAIT_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs the doctor's checks, given the stored variables and those that an agent would get.
pub type Probe = fn(&Environment, io::Result<Environment>) -> Vec<Check>;

pub fn serve(pass: &Pass, probe: Probe) -> io::Result<()> {
    let mut link = Link::default();
    link.connect(pass, String::new())?;
    let deadline = Instant::now() + TASK_WAIT_TIMEOUT;
    while link.is_connected() && Instant::now() < deadline {
        link.poll_set().sleep(Some(deadline))?;
        let Some(message) = link.exchange().into_iter().next() else {
            continue;
        };
        if let Down::OneShot(task) = message {
            let stored = environment::or_latest(task.environment);
            let variables = environment::variables(&stored, pass);
            link.send(&match task.action {
                OneShotAction::Notify(notification, receipt) => Up::Notified(notifier::deliver(
                    &notification,
                    &task.appearance,
                    receipt,
                    &variables?,
                )),
                OneShotAction::Probe => Up::Probed(serde_json::json!(probe(&stored, variables))),
            })?;
        }
        break;
    }
    link.leave()
}
