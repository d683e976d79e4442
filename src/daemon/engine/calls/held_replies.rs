//! Answering held calls, once what they wait for has happened.

use serde::Serialize;
use serde_json::json;

use super::by_kind::monitors::monitor_added;
use super::held::{Awaited, HeldArming};
use super::outcome::{Reply, reply};
use crate::api::replies::{LogPage, Reason, Waited};
use crate::daemon::engine::inputs::CallId;
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::card::turns::Hold;
use crate::model::card::{Card, Until};
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::wait::run::RunOutcome;
use crate::store::StoreError;

/// The result of a new wait's first check of its condition.
pub enum FirstLook {
    /// The check found nothing, or did not finish in time.
    Nothing,
    /// A monitor's first run, with its stderr.
    Run(RunOutcome, String),
    /// The condition is already true, as this text describes.
    Holds(String),
}

impl Engine {
    fn answer(&mut self, call: CallId, parameters: impl Serialize) {
        self.held_calls.forget(call);
        self.batch.outputs.answer(call, parameters);
    }

    /// Replies once the runners and watchers that this call has dismissed are gone, and the host
    /// of `card` too if it is leaving.
    pub(crate) fn reply_after_workers_exit(
        &mut self,
        call: CallId,
        card: Option<&Card>,
        parameters: impl Serialize,
    ) -> Reply {
        let host = card.and_then(|card| card.progress.host.as_ref());
        let mut workers = std::mem::take(&mut self.batch.dismissed_by_call);
        workers.extend(host.filter(|host| host.leaving).map(|host| host.worker));
        workers.retain(|worker| self.workers.get(*worker).is_some());
        if workers.is_empty() {
            return reply(parameters);
        }
        self.held_calls
            .hold_until_gone(call, workers, json!(parameters));
        Ok(None)
    }

    /// Why a call that waits for `card` to reach `until` should be answered now, if it should.
    fn reason_to_stop_waiting(&self, card: &Card, until: Until) -> Option<Reason> {
        match card.hold(self.now.steady, &self.limits) {
            Some(Hold::NeedsPerson) => Some(Reason::NeedsPerson),
            Some(Hold::Parked(_)) => Some(Reason::Parked),
            _ if card.has_reached(until) && card.progress.messages.is_empty() => {
                Some(match until {
                    Until::Stopped => Reason::Stopped,
                    Until::Settled => Reason::Settled,
                    Until::Done => Reason::Done,
                })
            }
            Some(Hold::OutOfWakes(_)) if card.has_queued() => Some(Reason::OutOfWakes),
            _ => None,
        }
    }

    pub(crate) fn answer_waiters(&mut self, card: &Card) -> Result<(), StoreError> {
        for (call, awaited) in self.held_calls.on(card.id) {
            if let Awaited::Card(until) = awaited
                && let Some(reason) = self.reason_to_stop_waiting(card, until)
            {
                let card = self.views().card(card, &self.store.project(card.project)?);
                self.answer(call, Waited { reason, card });
            }
        }
        Ok(())
    }

    pub(crate) fn answer_followers(&mut self, card: CardId) {
        for (call, awaited) in self.held_calls.on(card) {
            let Awaited::Entries { cursor, follow } = awaited else {
                continue;
            };
            match self.log_page(card, cursor) {
                Ok(page) if follow && page.entries.is_empty() && page.ended.is_none() => {}
                Ok(page) => self.answer(call, page),
                Err(error) => {
                    self.held_calls.forget(call);
                    self.batch
                        .outputs
                        .refuse(call, Refusal::StorageFailed(error.to_string()));
                }
            }
        }
    }

    /// Refuses the held calls whose callers can no longer see their card's project.
    pub(crate) fn refuse_held_calls_without_access(&mut self) -> Result<(), StoreError> {
        for card in self.held_calls.cards() {
            if let Some(stored) = self.store.card(card)? {
                let project = self.store.project(stored.card.project)?;
                let lacks_access = |caller: Caller| !caller.sees(&project);
                self.held_calls
                    .refuse(card, lacks_access, &mut self.batch.outputs);
            }
        }
        Ok(())
    }

    fn log_page(&self, card: CardId, cursor: u64) -> Result<LogPage, StoreError> {
        let (entries, cursor) = self.store.read_transcript(card, cursor)?;
        let reason =
            self.reason_to_stop_waiting(&self.store.existing_card(card)?.card, Until::Done);
        let ended = reason
            .filter(|reason| entries.is_empty() && matches!(reason, Reason::Done | Reason::Parked));
        Ok(LogPage {
            entries,
            cursor,
            ended,
        })
    }

    /// Answers the arming calls whose first look has passed its deadline.
    pub(crate) fn answer_overdue(&mut self) -> Result<(), StoreError> {
        for call in self.held_calls.overdue(self.now.steady) {
            if let Some((card, Awaited::FirstLook(held))) = self.held_calls.forget(call) {
                let card = self.store.existing_card(card)?.card;
                self.answer_arming((call, *held), &card, FirstLook::Nothing)?;
            }
        }
        Ok(())
    }

    pub(crate) fn answer_arming(
        &mut self,
        (call, held): (CallId, HeldArming),
        card: &Card,
        look: FirstLook,
    ) -> Result<(), StoreError> {
        let (run, holds) = match look {
            FirstLook::Nothing => (None, None),
            FirstLook::Run(outcome, stderr) => (Some((outcome, stderr)), None),
            FirstLook::Holds(text) => (None, Some(text)),
        };
        let reply = match held.is_add_monitor {
            true => json!(monitor_added(card, held, run, holds)),
            false => json!(self.views().armed(card, &held.wait, false, holds)?),
        };
        self.answer(call, reply);
        Ok(())
    }
}
