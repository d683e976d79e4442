//! The agents that people have started in their own terminals, and that have a card.

use std::collections::{BTreeSet, HashMap};

use crate::model::agent::AgentKind;
use crate::model::card::Card;
use crate::model::ids::{CardId, ProcessId, ProjectId};

/// The cards whose conversations a process has open.
#[derive(Debug)]
pub enum TerminalCards {
    Alone(CardId, ProjectId),
    /// One Codex runs many threads, so each caller has to name its own.
    Shared(BTreeSet<CardId>),
}

impl TerminalCards {
    fn is_empty_without(&mut self, card: CardId) -> bool {
        match self {
            Self::Alone(only, _) => *only == card,
            Self::Shared(cards) => cards.remove(&card) && cards.is_empty(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Terminals(HashMap<ProcessId, TerminalCards>);

impl Terminals {
    pub fn get(&self, process: &ProcessId) -> Option<&TerminalCards> {
        self.0.get(process)
    }

    /// Keeps track of which process is which card's agent.
    pub fn note(&mut self, card: &Card, before: Option<&Card>, boot: &str) {
        let process = |card: &Card| {
            let terminal = card.progress.terminal.as_ref()?;
            terminal.process.filter(|_| terminal.boot == boot)
        };
        let (old, new) = (before.and_then(process), process(card));
        let terminals = &mut self.0;
        if old == new && before.is_some() {
            return;
        }
        if let Some(old) = old
            && terminals
                .get_mut(&old)
                .is_some_and(|cards| cards.is_empty_without(card.id))
        {
            terminals.remove(&old);
        }
        match (new, card.setup.agent.kind) {
            (Some(new), AgentKind::Codex) => {
                if let TerminalCards::Shared(cards) = terminals
                    .entry(new)
                    .or_insert(TerminalCards::Shared(BTreeSet::new()))
                {
                    cards.insert(card.id);
                }
            }
            (Some(new), _) => {
                drop(terminals.insert(new, TerminalCards::Alone(card.id, card.project)))
            }
            (None, _) => {}
        }
    }
}
