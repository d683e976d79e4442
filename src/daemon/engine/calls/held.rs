//! Calls whose reply is held until something happens.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::daemon::engine::inputs::{CallId, Outputs};
use crate::model::access::Caller;
use crate::model::card::Until;
use crate::model::ids::{CardId, WaitId, WorkerId};
use crate::model::refusal::Refusal;
use crate::model::time::Moment;
use crate::model::wait::Wait;

/// The condition that a held call on a card waits for.
#[derive(Debug, Clone)]
pub enum Awaited {
    Card(Until),
    Entries { cursor: u64, follow: bool },
    FirstLook(Box<HeldArming>),
}

/// An arming call that is held until the wait's first look (the first check of its condition).
#[derive(Debug, Clone)]
pub struct HeldArming {
    /// The wait as it was armed, since its first look may end it.
    pub wait: Wait,
    /// The call is `AddMonitor`, which has a reply of its own.
    pub is_add_monitor: bool,
    /// The earlier wait that this wait repeats.
    pub same_as: Option<WaitId>,
}

#[derive(Debug, Default)]
pub struct HeldCalls {
    by_card: BTreeMap<(CardId, CallId), Awaited>,
    cards: BTreeMap<CallId, (CardId, Caller)>,
    /// Replies that are ready, and the workers that must be gone before they are given.
    until_gone: BTreeMap<CallId, (Vec<WorkerId>, Value)>,
    deadlines: BTreeMap<CallId, Moment>,
}

impl HeldCalls {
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

    pub fn overdue(&self, now: Moment) -> Vec<CallId> {
        let overdue = self.deadlines.iter().filter(|(_, at)| **at <= now);
        overdue.map(|(call, _)| *call).collect()
    }

    pub fn forget(&mut self, call: CallId) -> Option<(CardId, Awaited)> {
        self.deadlines.remove(&call);
        self.until_gone.remove(&call);
        let (card, _) = self.cards.remove(&call)?;
        Some((card, self.by_card.remove(&(card, call))?))
    }

    pub fn into_calls(self) -> BTreeSet<CallId> {
        self.cards
            .into_keys()
            .chain(self.until_gone.into_keys())
            .collect()
    }

    pub fn cards(&self) -> BTreeSet<CardId> {
        self.cards.values().map(|(card, _)| *card).collect()
    }

    pub fn on(&self, card: CardId) -> Vec<(CallId, Awaited)> {
        let all = self
            .by_card
            .range((card, CallId(0))..=(card, CallId(u64::MAX)));
        all.map(|((_, call), awaited)| (*call, awaited.clone()))
            .collect()
    }

    /// The cards whose agents are blocked in `stib wait`.
    pub fn waiting_agents(&self) -> BTreeSet<CardId> {
        let waiting = self
            .by_card
            .iter()
            .filter(|(_, awaited)| matches!(awaited, Awaited::Card(_)));
        waiting
            .filter_map(|((_, call), _)| self.cards.get(call)?.1.own_card())
            .collect()
    }

    fn arming(&self, card: CardId, id: WaitId) -> Option<(CallId, HeldArming)> {
        self.on(card)
            .into_iter()
            .find_map(|(call, awaited)| match awaited {
                Awaited::FirstLook(held) if held.wait.id == id => Some((call, *held)),
                _ => None,
            })
    }

    /// The call that armed this wait, if it is still held.
    pub fn take_arming(&mut self, card: CardId, id: WaitId) -> Option<(CallId, HeldArming)> {
        self.arming(card, id)
            .inspect(|(call, _)| drop(self.forget(*call)))
    }

    /// Makes the call that armed this wait due now, because the wait has ended or is failing.
    pub fn stop_awaiting_first_look(&mut self, card: CardId, id: WaitId, now: Moment) {
        if let Some((call, _)) = self.arming(card, id) {
            self.set_deadline(call, now);
        }
    }

    pub fn hold_until_gone(&mut self, call: CallId, workers: Vec<WorkerId>, reply: Value) {
        self.until_gone.insert(call, (workers, reply));
    }

    pub fn worker_gone(&mut self, gone: WorkerId, outputs: &mut Outputs) {
        let ready = self.until_gone.extract_if(.., |_, (workers, _)| {
            workers.retain(|worker| *worker != gone);
            workers.is_empty()
        });
        ready.for_each(|(call, (_, reply))| outputs.answer(call, reply));
    }

    /// Refuses the `chosen` callers' held calls on a card, as if the card did not exist.
    pub fn refuse(&mut self, card: CardId, chosen: impl Fn(Caller) -> bool, outputs: &mut Outputs) {
        for (call, _) in self.on(card) {
            let held = self.cards.get(&call);
            if held.is_some_and(|(_, caller)| chosen(*caller)) {
                self.forget(call);
                outputs.refuse(call, Refusal::CardNotFound(card.to_string()));
            }
        }
    }
}
