//! Does one short job as a person, reports, and ends.

use std::io;
use std::time::{Duration, Instant};

use super::link::Link;
use super::{notifier, surroundings};
use crate::api::workers::{Down, ErrandTask, Pass, Up};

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
            let variables = surroundings::variables(&errand.environment, pass);
            link.send(&match errand.task {
                ErrandTask::Notify(notification, receipt) => {
                    Up::Notified(notifier::deliver(&notification, receipt, &variables?))
                }
                ErrandTask::Probe => return Err(io::ErrorKind::Unsupported.into()),
            })?;
        }
        break;
    }
    link.leave()
}
