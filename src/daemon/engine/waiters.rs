//! Calls whose reply has to wait for something.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::calls::{Reply, reply};
use super::{CallId, Engine, Output};
use crate::api::replies::{FirstRun, LogPage, MonitorAdded, Reason, RunStatus, Waited};
use crate::model::card::{Card, Until};
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::run::Verdict;
use crate::model::time::Moment;
use crate::model::turns::Hold;
use crate::store::StoreError;

#[derive(Debug, Clone)]
pub enum Awaited {
    Card {
        until: Until,
        agent: Option<CardId>,
    },
    Entries {
        cursor: u64,
        follow: bool,
    },
    FirstRun {
        monitor: WaitId,
        description: String,
    },
    Gone {
        worker: WorkerId,
        reply: Value,
    },
}

#[derive(Debug, Default)]
pub struct Waiters {
    by_card: BTreeMap<(CardId, CallId), Awaited>,
    cards: BTreeMap<CallId, CardId>,
    deadlines: BTreeMap<CallId, Moment>,
}

impl Waiters {
    pub fn add(&mut self, call: CallId, card: CardId, awaited: Awaited) {
        self.by_card.insert((card, call), awaited);
        self.cards.insert(call, card);
    }

    pub fn set_deadline(&mut self, call: CallId, at: Moment) {
        self.deadlines.insert(call, at);
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.deadlines.values().min().copied()
    }

    pub fn forget(&mut self, call: CallId) -> Option<(CardId, Awaited)> {
        self.deadlines.remove(&call);
        let card = self.cards.remove(&call)?;
        Some((card, self.by_card.remove(&(card, call))?))
    }

    pub fn into_calls(self) -> BTreeSet<CallId> {
        self.cards.into_keys().collect()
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
        let agent = |awaited: &Awaited| match awaited {
            Awaited::Card { agent, .. } => *agent,
            _ => None,
        };
        self.by_card.values().filter_map(agent).collect()
    }

    fn first_run(&self, card: CardId, id: WaitId) -> Option<(CallId, String)> {
        self.on(card)
            .into_iter()
            .find_map(|(call, awaited)| match awaited {
                Awaited::FirstRun {
                    monitor,
                    description,
                } if monitor == id => Some((call, description)),
                _ => None,
            })
    }

    /// The call that added this monitor, if it still waits, and the monitor's description.
    pub fn take_first_run(&mut self, card: CardId, id: WaitId) -> Option<(CallId, String)> {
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
        card: CardId,
        worker: Option<WorkerId>,
        parameters: impl Serialize,
    ) -> Reply {
        let Some(worker) = worker.filter(|worker| self.workers.get(*worker).is_some()) else {
            return reply(parameters);
        };
        let reply = json!(parameters);
        self.waiters
            .add(call, card, Awaited::Gone { worker, reply });
        Ok(None)
    }

    pub(super) fn answer_gone(&mut self, card: CardId, gone: WorkerId) {
        for (call, awaited) in self.waiters.on(card) {
            if let Awaited::Gone { worker, reply } = awaited
                && worker == gone
            {
                self.answer(call, reply);
            }
        }
    }

    /// Why there is no more point in waiting for `card` to come as far as `until`.
    fn reason(&self, card: &Card, until: Until) -> Option<Reason> {
        match card.hold(self.now.steady, &self.limits) {
            Some(Hold::NeedsPerson) => Some(Reason::NeedsPerson),
            _ if !card.progress.messages.is_empty() => None,
            Some(Hold::Parked(_)) => Some(Reason::Parked),
            _ if card.has_reached(until) => Some(match until {
                Until::Stopped => Reason::Stopped,
                Until::Settled => Reason::Settled,
                Until::Done => Reason::Done,
            }),
            Some(Hold::OutOfWakes(_)) if !card.outbox.is_empty() => Some(Reason::OutOfWakes),
            _ => None,
        }
    }

    pub(super) fn answer_waiters(&mut self, card: &Card) -> Result<(), StoreError> {
        for (call, awaited) in self.waiters.on(card.id) {
            if let Awaited::Card { until, .. } = awaited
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
            if let Some((
                card,
                Awaited::FirstRun {
                    monitor,
                    description,
                },
            )) = self.waiters.forget(call)
            {
                self.answer_adder(call, (&self.load(card)?.card, monitor, description), None);
            }
        }
        Ok(())
    }

    /// `run` is the first run's verdict and stderr.
    pub(super) fn answer_adder(
        &mut self,
        call: CallId,
        (card, id, description): (&Card, WaitId, String),
        run: Option<(Verdict, String)>,
    ) {
        let status = match &run {
            None => RunStatus::Pending,
            Some((Verdict { failure: None, .. }, _)) => RunStatus::Success,
            Some(_) => RunStatus::Failure,
        };
        let (verdict, stderr) = run.unwrap_or_default();
        let added = MonitorAdded {
            id,
            card: card.id,
            description,
            armed: card.monitor(id).is_ok(),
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
