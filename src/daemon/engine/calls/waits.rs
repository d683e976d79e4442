//! The calls that arm, show and cancel a wait of any kind.

use std::collections::{BTreeMap, BTreeSet};

use super::held::{Awaited, HeldArming};
use super::held_replies::FirstLook;
use super::outcome::{CallError, Reply, reply};
use crate::api::waits::{CancelledWait, CancelledWaits, WaitPage, WaitSpec};
use crate::daemon::engine::inputs::CallId;
use crate::daemon::engine::state::Engine;
use crate::daemon::engine::waits::log_wait;
use crate::model::access::Caller;
use crate::model::board::project::{Project, check_path};
use crate::model::card::Card;
use crate::model::card::waits::{Arming, NewWait};
use crate::model::delivery::notification::Audience;
use crate::model::environment::{Environment, SAVED_FILE, WAITS_SAVED_FILE, storable};
use crate::model::ids::{CardId, WaitId};
use crate::model::refusal::Refusal;
use crate::model::text::{shorten, trimmed};
use crate::model::wait::card_watch::{CardWatch, CardWatchOptions};
use crate::model::wait::command::Monitor;
use crate::model::wait::family::Family;
use crate::model::wait::source::{SourceWait, check_options, read_options};
use crate::model::wait::timer::Timer;
use crate::model::wait::watched_card::WatchedCard;
use crate::model::wait::{CARD_KIND, MONITOR_KIND, TIME_KIND, Trigger, Wait};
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
                Trigger::Card(_) | Trigger::Timer(_) => {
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
        let (trigger, watched) = self.trigger_for(caller, &stored.card, &project, &spec)?;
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

    /// Reads a wait's options. For a card watch it also returns what [`NewWait::watched`] needs.
    fn trigger_for(
        &self,
        caller: Caller,
        card: &Card,
        project: &Project,
        spec: &WaitSpec,
    ) -> Result<(Trigger, Option<(WatchedCard, bool)>), CallError> {
        let directory = spec.directory.clone();
        let directory = directory.unwrap_or_else(|| card.setup.directory.clone());
        let (kind, mut watched) = (trimmed(&spec.kind).to_lowercase(), None);
        let trigger = match kind.as_str() {
            MONITOR_KIND => {
                let environment = environment_for(caller, card, &spec.environment);
                Trigger::Command(Monitor::new(
                    read_options(&kind, &spec.options)?,
                    directory,
                    environment,
                    &self.limits.monitors,
                )?)
            }
            CARD_KIND => {
                let CardWatchOptions { target, until } = read_options(&kind, &spec.options)?;
                let found = self
                    .access(caller)
                    .resolve(&target)?
                    .map(|id| self.store.card(id));
                let found = found
                    .transpose()?
                    .flatten()
                    .filter(|found| found.card.project == project.id);
                let target = found
                    .ok_or_else(|| Refusal::WatchTargetNotFound(shorten(&target, 40)))?
                    .card;
                let is_circular = self.store.waits_until_done(target.id, card.id)?;
                let (target, _) = watched.insert((
                    target.as_watched(project, self.now.steady, &self.limits),
                    is_circular,
                ));
                Trigger::Card(CardWatch::new(target, until, self.now.steady))
            }
            TIME_KIND => {
                let zone = (self.machine.time_zones)(card.tz());
                let options = read_options(&kind, &spec.options)?;
                Trigger::Timer(Timer::new(&options, &zone, self.now)?)
            }
            _ => {
                check_options(&spec.options)?;
                check_path(&directory)?;
                let plan = (self.machine.plan_source)(&kind, &spec.options, &directory)?;
                // An agent needs no approval to arm these, and their watcher runs outside its
                // sandbox, so the agent's variables are ignored.
                let environment = match caller {
                    Caller::Person(_) => environment_for(caller, card, &spec.environment),
                    Caller::Agent { .. } => card.setup.environment.clone(),
                };
                Trigger::Source(SourceWait {
                    kind,
                    plan,
                    directory,
                    environment,
                })
            }
        };
        Ok((trigger, watched))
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
        let deadline = self.now.steady + run_time.unwrap_or_default() + limits.first_run_margin;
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
            ids.into_iter().map(cancel).collect()
        })?;
        Ok(cancelled)
    }
}

/// A wait's variables: the card's, overridden by the caller's. Those of a person other than the
/// owner are ignored, since their folders and sockets are of no use to the owner.
fn environment_for(caller: Caller, card: &Card, callers: &Environment) -> Environment {
    let (mut environment, mut callers) = (card.setup.environment.clone(), callers.clone());
    if !matches!(caller, Caller::Person(person) if person != card.owner) {
        let file = callers.remove(SAVED_FILE);
        environment.extend(callers);
        environment.extend(file.map(|file| (WAITS_SAVED_FILE.into(), file)));
    }
    storable(environment)
}
