//! The calls that arm, show and cancel a wait of any kind.

use std::collections::{BTreeMap, BTreeSet};

use super::held::{Awaited, HeldArming};
use super::held_replies::FirstLook;
use super::outcome::{CallError, Reply, reply};
use super::triggers::Request;
use crate::api::waits::{CancelledWait, CancelledWaits, JobView, WaitPage, WaitSpec, Warned};
use crate::daemon::engine::inputs::CallId;
use crate::daemon::engine::state::Engine;
use crate::daemon::engine::waits::log_wait;
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::card::waits::{Arming, NewWait};
use crate::model::delivery::notification::Audience;
use crate::model::ids::{CardId, WaitId};
use crate::model::refusal::Refusal;
use crate::model::wait::family::Family;
use crate::model::wait::source::check_first_checkpoint;
use crate::model::wait::{Trigger, Wait};
use crate::store::{StoreError, StoredCard};

const CARDS_PER_PAGE: usize = 100;
const MAX_IDS_PER_CALL: usize = 256;
/// The family whose refusals say plain "wait", and so suit an id of any kind.
const ANY_KIND: Family = Family::When;

impl Engine {
    pub(crate) fn arm_wait(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        spec: WaitSpec,
    ) -> Reply {
        let (arming, card) = self.arm(caller, card, spec, false)?;
        let views = self.views();
        match arming {
            Arming::Existing(wait) => reply(views.armed(&card, &wait, true, None)?),
            Arming::AlreadyTrue(wait, text) => {
                reply(views.armed(&card, &wait, false, Some(text))?)
            }
            Arming::New(wait) => match wait.trigger {
                Trigger::Card(_) | Trigger::Cards(_) | Trigger::Timer(_) | Trigger::Event(_) => {
                    reply(views.armed(&card, &wait, false, None)?)
                }
                Trigger::Command(_) | Trigger::Source(_) => {
                    self.await_first_look(call, caller, &card, wait, false)
                }
            },
        }
    }

    /// Arms a wait; every arming call uses this. `may_repeat` allows a copy of an existing wait.
    pub(crate) fn arm(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        spec: WaitSpec,
        may_repeat: bool,
    ) -> Result<(Arming, Card), CallError> {
        let (stored, project) = self.access(caller).manageable_card(card)?;
        self.check_storage(stored.card.owner)?;
        let (trigger, watched) = self.trigger_for(Request {
            caller,
            card: &stored.card,
            project: &project,
            spec: &spec,
        })?;
        check_first_checkpoint(&spec.checkpoint, trigger.family())?;
        let new = NewWait {
            trigger,
            description: spec.description,
            expires_ms: spec.expires_ms,
            audience: match caller {
                Caller::Person(person) => Audience::of(person),
                Caller::Agent { .. } => stored.card.progress.audience.clone(),
            },
            watched,
            may_repeat,
            replaces: spec.restart,
            is_by_own_agent: caller.own_card().is_some(),
        };
        let (arming, card) = self.apply(stored, |card, step| card.arm(new, &project, step))?;
        match &arming {
            Arming::New(wait) => log_wait(card.id, wait, "armed"),
            // This caller is told that the wait is armed, so its first look must wake the agent. It
            // would not while the call that armed it is still held to hear the result.
            Arming::Existing(wait) if wait.source().is_some() => {
                if let Some(first) = self.held_calls.take_arming(card.id, wait.id) {
                    self.answer_arming(first, &card, FirstLook::Nothing)?;
                }
            }
            Arming::Existing(_) | Arming::AlreadyTrue(..) => {}
        }
        Ok((arming, card))
    }

    /// Holds an arming call until a worker has checked the new wait once, or a deadline passes.
    pub(crate) fn await_first_look(
        &mut self,
        call: CallId,
        caller: Caller,
        card: &Card,
        wait: Wait,
        is_add_monitor: bool,
    ) -> Reply {
        let limits = &self.limits.monitors;
        let run_time = wait
            .monitor()
            .map(|monitor| monitor.options.timeout(limits));
        // A job starts only once the one that it replaces has stopped.
        let stop_time = wait.job().map(|_| self.limits.jobs.stop_timeout);
        let deadline =
            self.now.steady + run_time.or(stop_time).unwrap_or_default() + limits.first_run_margin;
        let held = HeldArming {
            same_as: card.waits.original_of(&wait),
            wait,
            is_add_monitor,
        };
        self.held_calls
            .add(call, (card.id, caller), Awaited::FirstLook(Box::new(held)));
        self.held_calls.set_deadline(call, deadline);
        Ok(None)
    }

    pub(crate) fn get_waits(
        &self,
        caller: Caller,
        card: Option<&str>,
        after: Option<CardId>,
    ) -> Reply {
        let (access, mut page) = (self.access(caller), WaitPage::default());
        let cards = match (caller, card) {
            (Caller::Person(person), None) => {
                self.store.cards_with_waits(person, after, CARDS_PER_PAGE)?
            }
            _ => vec![access.visible_card(card)?.id],
        };
        page.next = cards.get(CARDS_PER_PAGE - 1).copied();
        for id in cards {
            let card = self.store.existing_card(id)?.card;
            for wait in card.waits.iter() {
                page.waits.push(self.views().wait(&card, wait)?);
            }
        }
        reply(page)
    }

    pub(crate) fn get_wait(&self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let card = self.access(caller).card_with(card, ANY_KIND, id)?.card;
        let wait = card
            .waits
            .get(id)
            .ok_or(Refusal::WaitNotFound(ANY_KIND, id))?;
        reply(self.views().wait_detail(&card, wait)?)
    }

    /// A log may hold anything that the job could read, so seeing its card is not enough.
    pub(crate) fn get_job(&self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let access = self.access(caller);
        let card = access.card_with(card, Family::Job, id)?.card;
        access.check_manages(&card)?;
        let running = card.waits.get(id).and_then(Wait::job).is_some();
        let log = match running {
            true => self.log_of_running_job(id)?,
            false => self.store.ended_job(card.id, id)?,
        };
        let log = log.ok_or(Refusal::JobLogNotFound(id))?;
        reply(JobView {
            id,
            card: card.id,
            running,
            log,
        })
    }

    pub(crate) fn mark_warned(&mut self, caller: Caller, card: Option<&str>) -> Reply {
        let (stored, _) = self.access(caller).manageable_card(card)?;
        let (was_warned, _) = self.update(stored, |card, _| {
            std::mem::replace(&mut card.progress.is_warned, true)
        })?;
        reply(Warned { was_warned })
    }

    pub(crate) fn cancel_waits(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        (ids, all): (Vec<WaitId>, bool),
    ) -> Reply {
        if ids.is_empty() != all || ids.len() > MAX_IDS_PER_CALL {
            return Err(Refusal::Invalid(format!(
                "give up to {MAX_IDS_PER_CALL} ids, or --all. `stib waits` shows the ids"
            ))
            .into());
        }
        let (access, mut by_card) = (self.access(caller), BTreeMap::<_, BTreeSet<_>>::new());
        if all {
            let card = access.manageable_card(card)?.0.card;
            by_card.insert(card.id, card.cancellable_waits());
        }
        for id in ids {
            let card = access.card_with(card, ANY_KIND, id)?.card;
            access.check_manages(&card)?;
            if !card.cancellable_waits().contains(&id) {
                return Err(Refusal::WaitNotFound(ANY_KIND, id).into());
            }
            by_card.entry(card.id).or_default().insert(id);
        }
        let mut cancelled = Vec::new();
        for (card, ids) in by_card {
            let stored = self.store.existing_card(card)?;
            cancelled.extend(self.cancel(stored, ids, "the wait was cancelled")?);
        }
        self.reply_after_workers_exit(call, None, CancelledWaits { cancelled })
    }

    /// Cancels waits; every cancelling call uses this.
    pub(crate) fn cancel(
        &mut self,
        stored: StoredCard,
        ids: impl IntoIterator<Item = WaitId>,
        reason: &str,
    ) -> Result<Vec<CancelledWait>, StoreError> {
        let (cancelled, _) = self.update(stored, |card, step| {
            let cancel = |id| CancelledWait {
                id,
                kind: card.waits.get(id).map(|wait| wait.trigger.kind().into()),
                dropped_events: card.waits.cancel(id, reason, &mut card.outbox, step),
            };
            let cancelled: Vec<_> = ids.into_iter().map(cancel).collect();
            // A dropped event may have been a group's, whose news the agent then never got.
            if cancelled
                .iter()
                .any(|wait| wait.kind.is_none() && wait.dropped_events > 0)
            {
                card.progress.told.clear();
            }
            cancelled
        })?;
        Ok(cancelled)
    }
}
