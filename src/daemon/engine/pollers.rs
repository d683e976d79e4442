//! One poller for each target on GitHub that a person watches.

use std::collections::BTreeMap;
use std::time::Duration;

use super::workers::{Duty, Worker};
use super::{Engine, Output};
use crate::api::replies::ChangeKind;
use crate::api::workers::{Down, PollOrder, Subscription};
use crate::model::actions::{
    ActionsEnd, ActionsProgress, PROGRESS_BYTES, PollReport, RECORD_BYTES,
};
use crate::model::hosting::Departure;
use crate::model::ids::{Uid, WorkerId};
use crate::model::limits::LABEL_CHARS;
use crate::model::text::shorten;
use crate::model::time::Moment;
use crate::store::StoreError;

/// So many pollers lost in a row end their watches.
const LOSSES: u32 = 5;
const PAUSE_AFTER_LOSS: Duration = Duration::from_secs(1);
/// A poller that lasted this long was not lost for the same reason as the one before.
const LASTING: Duration = Duration::from_secs(60);

pub type Target = (Uid, String);

#[derive(Debug)]
struct Poller {
    /// `None` between a loss and the next start.
    worker: Option<WorkerId>,
    starts_at: Moment,
    losses: u32,
}

#[derive(Debug, Default)]
pub struct Pollers(BTreeMap<Target, Poller>);

impl Pollers {
    pub fn deadline(&self) -> Option<Moment> {
        let lost = self.0.values().filter(|poller| poller.worker.is_none());
        lost.map(|poller| poller.starts_at).min()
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
    pub(super) fn sync_pollers(&mut self) -> Result<Vec<WorkerId>, StoreError> {
        let (now, mut dismissed) = (self.now.steady, Vec::new());
        let due = self
            .pollers
            .0
            .iter()
            .filter(|(_, poller)| poller.worker.is_none() && poller.starts_at <= now);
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
                losses: 0,
            });
            if let Some(worker) = poller.worker {
                let subscriptions = watches.iter().map(|(_, watch)| Subscription {
                    id: watch.id,
                    description: watch.spec.description.clone(),
                    input: watch.spec.input.clone(),
                    started_at: watch.started_at,
                });
                let order = PollOrder {
                    target_key: target.1,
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
        }
        self.pending
            .outputs
            .extend(dismissed.iter().copied().map(Output::Dismiss));
        Ok(dismissed)
    }

    /// Returns whether it is still wanted.
    pub(super) fn poller_connected(&mut self, worker: WorkerId) -> bool {
        let target = self.pollers.target_of(worker);
        self.pending.changed_targets.extend(target.clone());
        target.is_some()
    }

    pub(super) fn poller_said(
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
                    let summary = shorten(&progress.summary, LABEL_CHARS);
                    let progress = ActionsProgress {
                        summary,
                        ..progress.clone().named_for(&watch)
                    };
                    self.store
                        .save_actions_progress(watch.id, &progress, self.now.wall)?;
                    self.announce(&self.load(card)?.card, ChangeKind::Card);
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
        Ok(())
    }

    pub(super) fn poller_gone(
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
        poller.losses = if now - poller.starts_at >= LASTING {
            1
        } else {
            poller.losses + 1
        };
        (poller.worker, poller.starts_at) = (None, now + PAUSE_AFTER_LOSS * poller.losses);
        if poller.losses < LOSSES {
            return Ok(());
        }
        let reason = match departure {
            Departure::NeverStarted(why) => format!("its poller cannot start: {why}"),
            _ => format!("its poller ended {LOSSES} times in a row"),
        };
        let report = format!(
            "error: the watch has ended with no verdict, since {reason}. Arm it again to go on"
        );
        for (card, watch) in self.store.actions_watches(owner, &key)? {
            let end = ActionsEnd::Broken(reason.clone());
            self.update_if_there(card, |card, step| {
                card.settle_actions(watch.id, &report, end, step)
            })?;
        }
        Ok(())
    }
}
