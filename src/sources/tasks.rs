//! Serving each of a watcher's waits with an asynchronous task of its own. The tasks run on a second
//! thread, since the watcher's own blocks while it sleeps.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::source::Watcher;
use crate::api::updates::Report;
use crate::api::workers::WatchOrder;
use crate::model::environment::Environment;
use crate::model::ids::WaitId;
use crate::sys;

const RETRY_PAUSE: Duration = Duration::from_secs(3);

enum Message {
    /// The task goes on when the sender is dropped.
    Report(Box<Report>, oneshot::Sender<()>),
    Failed(io::Error),
}

#[derive(Clone)]
struct Mailbox {
    messages: mpsc::Sender<(WaitId, Message)>,
    wake_up: Arc<OwnedFd>,
}

/// All that one wait's task is given.
pub struct Task {
    pub order: WatchOrder,
    pub variables: Environment,
    mailbox: Mailbox,
}

impl Mailbox {
    fn post(&self, id: WaitId, message: Message) {
        // These fail only when the watcher is leaving.
        let _ = self.messages.send((id, message));
        let _ = rustix::io::write(&self.wake_up, &1_u64.to_ne_bytes());
    }
}

impl Task {
    /// Returns once there is room for another report.
    pub async fn report(&self, report: Report) {
        let (sender, dropped) = oneshot::channel();
        self.mailbox
            .post(self.order.id, Message::Report(Box::new(report), sender));
        let _ = dropped.await;
    }
}

/// Runs `serve` for each wait, which returns the wait's last report. An error refuses a wait that has
/// no checkpoint yet. Any other is reported as failing, and is served again from its checkpoint.
pub fn watch<F>(watcher: &mut dyn Watcher, serve: impl Fn(Arc<Task>) -> F) -> io::Result<()>
where
    F: Future<Output = io::Result<Report>> + Send + 'static,
{
    let runtime = sys::runtime()?;
    let spawner = runtime.handle().clone();
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    let (messages, received) = mpsc::channel();
    let wake_up = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
    let mailbox = Mailbox { messages, wake_up };
    let mut running: BTreeMap<WaitId, AbortHandle> = BTreeMap::new();
    let mut starts: BTreeMap<WaitId, Instant> = BTreeMap::new();
    let mut held: BTreeMap<WaitId, oneshot::Sender<()>> = BTreeMap::new();

    while !watcher.is_leaving() {
        let now = Instant::now();
        for id in watcher.take_changed() {
            held.remove(&id);
            if watcher.wait(id).is_none() {
                running.remove(&id).iter().for_each(AbortHandle::abort);
            } else if !running.contains_key(&id) {
                starts.entry(id).or_insert(now);
            }
        }
        for (id, _) in starts.extract_if(.., |_, at| *at <= now) {
            let Some(order) = watcher.wait(id).cloned() else {
                continue;
            };
            let mailbox = mailbox.clone();
            match watcher.variables(&order) {
                Ok(variables) => {
                    let task = Arc::new(Task {
                        order,
                        variables,
                        mailbox,
                    });
                    let served = serve(Arc::clone(&task));
                    running.insert(id, spawner.spawn(finish(task, served)).abort_handle());
                }
                Err(error) => mailbox.post(id, Message::Failed(error)),
            }
        }
        watcher.sleep(&[mailbox.wake_up.as_fd()], starts.values().min().copied());
        // The read fails if nothing was posted.
        let _ = rustix::io::read(&mailbox.wake_up, &mut [0; 8]);
        for (id, message) in received.try_iter() {
            match message {
                Message::Report(report, sender) => {
                    watcher.report(id, *report);
                    held.extend(watcher.is_behind(id).then_some((id, sender)));
                }
                Message::Failed(error) => {
                    let is_new = watcher
                        .wait(id)
                        .is_some_and(|order| order.checkpoint.is_null());
                    let why = error.to_string();
                    watcher.report(
                        id,
                        if is_new {
                            Report::impossible(why)
                        } else {
                            Report::failing(&why, false)
                        },
                    );
                    running.remove(&id);
                    starts.insert(id, Instant::now() + RETRY_PAUSE);
                }
            }
        }
    }
    Ok(())
}

async fn finish(task: Arc<Task>, served: impl Future<Output = io::Result<Report>>) {
    match served.await {
        Ok(last) => task.report(last).await,
        Err(error) => task.mailbox.post(task.order.id, Message::Failed(error)),
    }
}
