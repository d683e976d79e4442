//! The calls on Actions watches, and their settled records.

use crate::api::replies::{ActionsArmed, ActionsList};
use crate::daemon::engine::callers::{audience, environment_for_unasked};
use crate::daemon::engine::calls::{Reply, reply};
use crate::daemon::engine::changes::Loaded;
use crate::daemon::engine::{CallId, Engine, Fault};
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::ids::WaitId;
use crate::model::refusal::Refusal;
use crate::model::wait::WaitKind;
use crate::model::wait::source::{ActionsEnd, ActionsSpec, ActionsWatch, parse_watch_id};
use crate::store::StoreError;

impl Engine {
    pub(crate) fn watch_actions(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        mut spec: ActionsSpec,
    ) -> Reply {
        let (loaded, project) = self.manageable(caller, card)?;
        self.check_storage(loaded.card.owner)?;
        spec.environment = environment_for_unasked(caller, &loaded.card, spec.environment);
        let audience = audience(caller, &loaded.card);
        let ((watch, existing), card) = self.apply(loaded, |card, step| {
            card.add_actions_watch(spec, audience, &project, step)
        })?;
        // A watch that joins others knows at once what they know.
        if let Some((_, oldest)) = self
            .store
            .actions_watches(card.owner, &watch.spec.target_key)?
            .first()
            && let (progress, Some(changed_at)) = self.store.actions_progress(oldest.id)?
        {
            self.store
                .save_actions_progress(watch.id, &progress.named_for(&watch), changed_at)?;
        }
        self.pending
            .changed_targets
            .insert((card.owner, watch.spec.target_key.clone()));
        reply(ActionsArmed {
            watch: self.actions_view(&card, &watch)?,
            existing,
        })
    }

    fn card_with_actions(
        &self,
        caller: Caller,
        card: Option<&str>,
        id: Option<&str>,
    ) -> Result<(Loaded, Option<WaitId>), Fault> {
        Ok(match id.map(parse_watch_id).transpose()? {
            Some(id) => (
                self.card_with(caller, card, (WaitKind::Actions, id))?,
                Some(id),
            ),
            None => (self.visible(caller, card)?.0, None),
        })
    }

    pub(crate) fn actions_status(
        &self,
        caller: Caller,
        card: Option<&str>,
        id: Option<&str>,
    ) -> Reply {
        let (Loaded { card, .. }, id) = self.card_with_actions(caller, card, id)?;
        let chosen = card
            .actions
            .iter()
            .filter(|watch| id.is_none_or(|id| id == watch.id));
        let list = ActionsList {
            active: chosen
                .map(|watch| self.actions_view(&card, watch))
                .collect::<Result<_, _>>()?,
            settled: self.store.settled_actions(card.id, id)?,
        };
        match id {
            Some(id) if list.active.is_empty() && list.settled.is_empty() => {
                Err(card.no_such_wait(id, WaitKind::Actions).into())
            }
            _ => reply(list),
        }
    }

    pub(crate) fn stop_actions(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        (id, all): (Option<&str>, bool),
    ) -> Reply {
        if id.is_some() == all {
            return Err(Refusal::Invalid(
                "give one watch's id, or --all. `stib actions status` shows them".into(),
            )
            .into());
        }
        let (loaded, id) = self.card_with_actions(caller, card, id)?;
        self.check_manages(caller, &loaded.card)?;
        let (stopped, card) = self.apply(loaded, |card, step| {
            let stopped = card.stop_actions(
                |other| id.is_none_or(|id| id == other),
                "the watch was stopped",
                step,
            );
            match id {
                Some(id) if stopped.is_empty() => Err(card.no_such_wait(id, WaitKind::Actions)),
                _ => Ok(stopped),
            }
        })?;
        let mut list = ActionsList::default();
        for id in stopped.into_iter().rev() {
            list.settled
                .extend(self.store.settled_actions(card.id, Some(id))?);
        }
        let dismissed = self.sync_pollers()?;
        self.reply_once_gone(call, dismissed, list)
    }

    pub(crate) fn record_settled(
        &mut self,
        card: &Card,
        watch: &ActionsWatch,
        end: ActionsEnd,
    ) -> Result<(), StoreError> {
        let details = self.store.actions_progress(watch.id)?.0.details;
        let record = watch.record(end, details, self.now.wall);
        self.store
            .save_settled_actions(card.id, watch.id, &record)?;
        self.announce_settled(card, watch.id);
        self.pending
            .changed_targets
            .insert((card.owner, watch.spec.target_key.clone()));
        Ok(())
    }
}
