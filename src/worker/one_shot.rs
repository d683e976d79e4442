//! The worker for one short task: it sends a notification or runs the doctor's checks, reports, and
//! exits.


use std::io;
use std::time::{Duration, Instant};

use crate::sys;
use crate::api::workers::{Down, ErrandTask, Pass, Up};
use crate::config::latest_login::LatestLogin;
use crate::model::time::format_duration;
use super::{environment, notifier};
use super::link::Link;

const PATIENCE: Duration = Duration::from_secs(30);

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut link = Link::default();
    link.connect(pass, String::new())?;
    let deadline = Instant::now() + PATIENCE;
    while link.is_connected() && Instant::now() < deadline {
        link.interests().sleep(Some(deadline))?;
        let Some(message) = link.exchange().into_iter().next() else {
            continue;
        };
        if let Down::Errand(errand) = message {
            let mut stored = errand.environment;
            // A notification about another person's card carries none of this person's variables.
            if stored.is_empty() {
                let latest = LatestLogin::load(&sys::variable);
                stored.extend(latest.variables.into_iter().chain(latest.network));
            }
            let variables = environment::variables(&stored, pass);
            link.send(&match errand.task {
                ErrandTask::Notify(notification, receipt) => {
                    Up::Notified(notifier::deliver(&notification, receipt, &variables?))
                }
                ErrandTask::Probe => {
                    Up::Probed(serde_json::json!(probe::examine(&stored, variables)))
                }
            })?;
        }
        break;
    }
    link.leave()
}

/// Runs `work` on this thread, and fails if it takes longer than `limit`.
pub fn within<T>(limit: Duration, work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let done = runtime.block_on(async { tokio::time::timeout(limit, work).await });
    done.map_err(|_| io::Error::other(format!("no answer in {}", format_duration(limit))))
}
