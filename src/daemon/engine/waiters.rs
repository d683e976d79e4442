//! Calls whose reply has to wait for something.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::calls::{Reply, reply};
use super::{CallId, Engine, Output};
use crate::api::replies::{FirstRun, LogPage, MonitorAdded, Reason, RunStatus, Waited};
use crate::model::access::Caller;
use crate::model::card::turns::Hold;
use crate::model::card::{Card, Until};
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::time::Moment;
use crate::model::wait::run::Verdict;
use crate::store::StoreError;

#[derive(Debug, Clone)]
pub enum Awaited {
    Card(Until),
    Entries { cursor: u64, follow: bool },
    FirstRun(Added),
}

/// What the reply to `AddMonitor` needs of a monitor, which its first run may end.
#[derive(Debug, Clone)]
pub struct Added {
    pub monitor: WaitId,
    pub description: String,
    pub same_as: Option<WaitId>,
}

#[derive(Debug, Default)]
pub struct Waiters {
    by_card: BTreeMap<(CardId, CallId), Awaited>,
    cards: BTreeMap<CallId, (CardId, Caller)>,
    /// Replies that are ready, and the workers that must be gone before they are given.
    endings: BTreeMap<CallId, (Vec<WorkerId>, Value)>,
    deadlines: BTreeMap<CallId, Moment>,
}

impl Waiters {
    pub fn add(&mut self, call: CallId, (card, caller): (CardId, Caller), awaited: Awaited) {
        self.by_card.insert((card, call), awaited);
        self.cards.insert(call, (card, caller));
    }

    pub fn set_deadline(&mut self, call: CallId, at: Moment) {
        self.deadlines.insert(call, at);
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.deadlines.values().min().copied()
    }

    pub fn forget(&mut self, call: CallId) -> Option<(CardId, Awaited)> {
        self.deadlines.remove(&call);
        self.endings.remove(&call);
        let (card, _) = self.cards.remove(&call)?;
        Some((card, self.by_card.remove(&(card, call))?))
    }

    pub fn into_calls(self) -> BTreeSet<CallId> {
        self.cards
            .into_keys()
            .chain(self.endings.into_keys())
            .collect()
    }

    pub fn cards(&self) -> BTreeSet<CardId> {
        self.cards.values().map(|(card, _)| *card).collect()
    }

    fn on(&self, card: CardId) -> Vec<(CallId, Awaited)> {
        let all = self
            .by_card
            .range((card, CallId(0))..=(card, CallId(u64::MAX)));
        all.map(|((_, call), awaited)| (*call, awaited.clone()))
            .collect()
    }

    /// The cards whose agents sit in `stib wait`.
    pub fn waiting_agents(&self) -> BTreeSet<CardId> {
        let waiting = self
            .by_card
            .iter()
            .filter(|(_, awaited)| matches!(awaited, Awaited::Card(_)));
        waiting
            .filter_map(|((_, call), _)| self.cards.get(call)?.1.own_card())
            .collect()
    }

    fn first_run(&self, card: CardId, id: WaitId) -> Option<(CallId, Added)> {
        self.on(card)
            .into_iter()
            .find_map(|(call, awaited)| match awaited {
                Awaited::FirstRun(added) if added.monitor == id => Some((call, added)),
                _ => None,
            })
    }

    /// The call that added this monitor, if it still waits.
    pub fn take_first_run(&mut self, card: CardId, id: WaitId) -> Option<(CallId, Added)> {
        self.first_run(card, id)
            .inspect(|(call, _)| drop(self.forget(*call)))
    }

    /// The monitor has ended, so its first run will never come.
    pub fn hurry_first_run(&mut self, card: CardId, id: WaitId, now: Moment) {
        if let Some((call, _)) = self.first_run(card, id) {
            self.set_deadline(call, now);
        }
    }
}

impl Engine {
    fn answer(&mut self, call: CallId, parameters: impl Serialize) {
        self.waiters.forget(call);
        self.output(Output::Reply(call, Ok(json!(parameters))));
    }

    pub(super) fn reply_once_gone(
        &mut self,
        call: CallId,
        mut workers: Vec<WorkerId>,
        parameters: impl Serialize,
    ) -> Reply {
        workers.retain(|worker| self.workers.get(*worker).is_some());
        if workers.is_empty() {
            return reply(parameters);
        }
        self.waiters
            .endings
            .insert(call, (workers, json!(parameters)));
        Ok(None)
    }

    pub(super) fn answer_gone(&mut self, gone: WorkerId) {
        let ready = self.waiters.endings.extract_if(.., |_, (workers, _)| {
            workers.retain(|worker| *worker != gone);
            workers.is_empty()
        });
        let replies = ready.map(|(call, (_, reply))| Output::Reply(call, Ok(reply)));
        self.pending.outputs.extend(replies);
    }

    /// Tells the `chosen` ones of those who wait on a card that, for them, it is no longer there.
    pub(super) fn refuse_waiters(&mut self, card: CardId, chosen: impl Fn(Caller) -> bool) {
        for (call, _) in self.waiters.on(card) {
            if self
                .waiters
                .cards
                .get(&call)
                .is_some_and(|(_, caller)| chosen(*caller))
            {
                self.waiters.forget(call);
                self.output(Output::Reply(
                    call,
                    Err(Refusal::CardNotFound(card.to_string())),
                ));
            }
        }
    }

    /// Why there is no more point in waiting for `card` to come as far as `until`.
    fn reason(&self, card: &Card, until: Until) -> Option<Reason> {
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

    pub(super) fn answer_waiters(&mut self, card: &Card) -> Result<(), StoreError> {
        for (call, awaited) in self.waiters.on(card.id) {
            if let Awaited::Card(until) = awaited
                && let Some(reason) = self.reason(card, until)
            {
                let card = self.card_view(card, &self.store.project(card.project)?);
                self.answer(call, Waited { reason, card });
            }
        }
        Ok(())
    }

    pub(super) fn answer_followers(&mut self, card: CardId) {
        for (call, awaited) in self.waiters.on(card) {
            let Awaited::Entries { cursor, follow } = awaited else {
                continue;
            };
            match self.log_page(card, cursor) {
                Ok(page) if follow && page.entries.is_empty() && page.ended.is_none() => {}
                Ok(page) => self.answer(call, page),
                Err(error) => {
                    self.waiters.forget(call);
                    self.output(Output::Reply(
                        call,
                        Err(Refusal::StorageFailed(error.to_string())),
                    ));
                }
            }
        }
    }

    fn log_page(&self, card: CardId, cursor: u64) -> Result<LogPage, StoreError> {
        let (entries, cursor) = self.store.read_transcript(card, cursor)?;
        let reason = self.reason(&self.load(card)?.card, Until::Done);
        let ended = reason
            .filter(|reason| entries.is_empty() && matches!(reason, Reason::Done | Reason::Parked));
        Ok(LogPage {
            entries,
            cursor,
            ended,
        })
    }

    /// Tells those who added a monitor that its first run is taking too long.
    pub(super) fn answer_overdue(&mut self) -> Result<(), StoreError> {
        let overdue = self
            .waiters
            .deadlines
            .iter()
            .filter(|(_, at)| **at <= self.now.steady);
        for call in overdue.map(|(call, _)| *call).collect::<Vec<_>>() {
            if let Some((card, Awaited::FirstRun(added))) = self.waiters.forget(call) {
                self.answer_adder(call, &self.load(card)?.card, added, None);
            }
        }
        Ok(())
    }

    /// `run` is the first run's verdict and stderr.
    pub(super) fn answer_adder(
        &mut self,
        call: CallId,
        card: &Card,
        added: Added,
        run: Option<(Verdict, String)>,
    ) {
        let status = match &run {
            None => RunStatus::Pending,
            Some((Verdict { failure: None, .. }, _)) => RunStatus::Success,
            Some(_) => RunStatus::Failure,
        };
        let (verdict, stderr) = run.unwrap_or_default();
        let added = MonitorAdded {
            id: added.monitor,
            card: card.id,
            description: added.description,
            armed: card.monitor(added.monitor).is_ok(),
            same_as: added.same_as,
            first_run: FirstRun {
                status,
                error: verdict.failure.map(|exit| exit.to_string()),
                stderr,
                lines: verdict.lines,
                baseline: verdict.baseline,
            },
        };
        self.answer(call, added);
    }
}
