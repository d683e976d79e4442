//! One poller for each target on GitHub that a person watches.

mod failing;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::workers::{Down, PollOrder, Subscription};
use crate::daemon::engine::workers::{Duty, Worker};
use crate::daemon::engine::{Engine, Output};
use crate::model::card::host::Departure;
use crate::model::ids::{Uid, WorkerId};
use crate::model::time::Moment;
use crate::model::wait::source::{ActionsEnd, Failing, PROGRESS_BYTES, PollReport, RECORD_BYTES};
use crate::store::StoreError;
use failing::Notice;

/// The pause after a lost poller grows by this with each loss in a row, up to the longest.
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A poller that lasted this long was not lost for the same reason as the one before.
const LASTING: Duration = Duration::from_secs(60);

pub type Target = (Uid, String);

#[derive(Debug)]
struct Poller {
    /// `None` between a loss and the next start.
    worker: Option<WorkerId>,
    starts_at: Moment,
    losses: Option<Losses>,
    notice: Notice,
}

/// Pollers of one target that were lost in a row.
#[derive(Debug)]
struct Losses {
    count: u32,
    since: Timestamp,
    /// They have gone on for as long as it takes for the person to be told.
    is_long: bool,
}

#[derive(Debug, Default)]
pub struct Pollers(BTreeMap<Target, Poller>);

impl Pollers {
    pub fn deadline(&self) -> Option<Moment> {
        let lost = self.0.values().filter(|poller| poller.worker.is_none());
        let notices = self.0.values().filter_map(|poller| poller.notice.due);
        lost.map(|poller| poller.starts_at).chain(notices).min()
    }

    fn target_of(&self, worker: WorkerId) -> Option<Target> {
        let mut pollers = self.0.iter();
        pollers
            .find(|(_, poller)| poller.worker == Some(worker))
            .map(|(target, _)| target.clone())
    }
}

impl Engine {
    /// Starts, instructs and dismisses pollers as their watches ask. Returns the dismissed ones.
    pub(crate) fn sync_pollers(&mut self) -> Result<Vec<WorkerId>, StoreError> {
        let (now, mut dismissed) = (self.now.steady, Vec::new());
        let due = self.pollers.0.iter().filter(|(_, poller)| {
            (poller.worker.is_none() && poller.starts_at <= now)
                || poller.notice.due.is_some_and(|due| due <= now)
        });
        self.pending
            .changed_targets
            .extend(due.map(|(target, _)| target.clone()));
        for target in std::mem::take(&mut self.pending.changed_targets) {
            let watches = self.store.actions_watches(target.0, &target.1)?;
            let Some((card, oldest)) = watches.first() else {
                dismissed.extend(
                    self.pollers
                        .0
                        .remove(&target)
                        .and_then(|poller| poller.worker),
                );
                continue;
            };
            let poller = self.pollers.0.entry(target.clone()).or_insert(Poller {
                worker: None,
                starts_at: now,
                losses: None,
                notice: Notice::default(),
            });
            if let Some(worker) = poller.worker {
                let subscriptions = watches.iter().map(|(_, watch)| Subscription {
                    id: watch.id,
                    description: watch.spec.description.clone(),
                    input: watch.spec.input.clone(),
                    started_at: watch.started_at,
                });
                let order = PollOrder {
                    target_key: target.1.clone(),
                    target: oldest.spec.target.clone(),
                    checkpoint: self.store.actions_progress(oldest.id)?.0.checkpoint,
                    directory: oldest.spec.directory.clone(),
                    environment: oldest.spec.environment.clone(),
                    watches: subscriptions.collect(),
                };
                self.output(Output::Send(worker, Down::Poll(order)));
            } else if poller.starts_at <= now {
                let worker = *poller.worker.insert(self.ids.worker());
                self.launch(Worker::new(Duty::Poller, worker, (target.0, *card)));
            }
            self.tell_of_failures(&target)?;
        }
        self.pending
            .outputs
            .extend(dismissed.iter().copied().map(Output::Dismiss));
        Ok(dismissed)
    }

    /// Returns whether it is still wanted.
    pub(crate) fn poller_connected(&mut self, worker: WorkerId) -> bool {
        let target = self.pollers.target_of(worker);
        self.pending.changed_targets.extend(target.clone());
        target.is_some()
    }

    pub(crate) fn poller_said(
        &mut self,
        worker: WorkerId,
        report: PollReport,
    ) -> Result<(), StoreError> {
        let Some((owner, key)) = self.pollers.target_of(worker) else {
            return Ok(());
        };
        let fits = |value: &serde_json::Value, limit| value.to_string().len() <= limit;
        for (card, watch) in self.store.actions_watches(owner, &key)? {
            match &report {
                PollReport::Progress(progress)
                    if fits(&serde_json::json!(progress), PROGRESS_BYTES) =>
                {
                    self.save_progress(card, &watch, progress.clone().named_for(&watch))?;
                }
                PollReport::Unable(why) => {
                    self.note_no_poller(card, &watch, Failing::new(self.now.wall, why, true))?;
                }
                PollReport::Notice { key, text } => {
                    self.update_if_there(card, |card, step| {
                        card.tell_actions(watch.id, key, text, step)
                    })?;
                }
                PollReport::Settled {
                    watch: id,
                    report,
                    record,
                } if *id == watch.id => {
                    let end = match fits(record, RECORD_BYTES) {
                        true => ActionsEnd::Settled(record.clone()),
                        false => ActionsEnd::Broken("its record was too large to keep".into()),
                    };
                    self.update_if_there(card, |card, step| {
                        card.settle_actions(*id, report, end, step)
                    })?;
                }
                _ => {}
            }
        }
        self.tell_of_failures(&(owner, key))
    }

    pub(crate) fn poller_gone(
        &mut self,
        worker: WorkerId,
        departure: &Departure,
    ) -> Result<(), StoreError> {
        let (now, target) = (self.now.steady, self.pollers.target_of(worker));
        let Some((poller, (owner, key))) =
            target.and_then(|target| Some((self.pollers.0.get_mut(&target)?, target)))
        else {
            return Ok(());
        };
        let has_started = !matches!(departure, Departure::NeverStarted(_));
        if has_started && now - poller.starts_at >= LASTING {
            poller.losses = None;
        }
        let losses = poller.losses.get_or_insert(Losses {
            count: 0,
            since: self.now.wall,
            is_long: false,
        });
        losses.count += 1;
        let pause = (PAUSE_AFTER_LOSS * losses.count).min(LONGEST_PAUSE);
        (poller.worker, poller.starts_at) = (None, now + pause);
        let why = match departure {
            Departure::NeverStarted(why) => format!("its poller cannot start: {why}"),
            // One is lost at each shutdown.
            _ if losses.count == 1 => return Ok(()),
            _ => "its poller keeps ending".into(),
        };
        // Each of these pollers may report a good poll before it ends. The person is told only once.
        let since = match has_started && losses.is_long {
            true => self.now.wall,
            false => losses.since,
        };
        losses.is_long =
            now - self.now.steady_at(losses.since) >= self.limits.delivery.outage_notice;
        for (card, watch) in self.store.actions_watches(owner, &key)? {
            self.note_no_poller(card, &watch, Failing::new(since, &why, false))?;
        }
        self.tell_of_failures(&(owner, key))
    }
}
