//! How a session in a person's terminal becomes a card, or takes one over.

use std::collections::BTreeSet;

use super::new_cards::Purpose;
use super::{Reply, reply};
use crate::api::calls::{Call, OpenSession};
use crate::api::replies::{ActionsList, SessionCard, Waits};
use crate::daemon::engine::changes::Loaded;
use crate::daemon::engine::{CallId, Engine, Fault, Peer};
use crate::model::access::Caller;
use crate::model::agent::AgentKind;
use crate::model::card::Card;
use crate::model::ids::{CardId, ProcessId, ProjectId};
use crate::model::limits::CONVERSATION_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::clean_line;

/// The cards whose conversations a process has open.
#[derive(Debug)]
pub enum Seated {
    Alone(CardId, ProjectId),
    /// One Codex runs many threads, so each caller has to name its own.
    Shared(BTreeSet<CardId>),
}

impl Seated {
    fn is_empty_without(&mut self, card: CardId) -> bool {
        match self {
            Self::Alone(only, _) => *only == card,
            Self::Shared(cards) => cards.remove(&card) && cards.is_empty(),
        }
    }
}

impl Engine {
    /// The card of one of the caller's own conversations. What Stib started has no say in this.
    fn session_card(&self, peer: &Peer, conversation: &str) -> Result<Option<Loaded>, Fault> {
        let mut ancestors = peer.ancestry.iter().flatten();
        if ancestors.any(|process| self.workers.of_process(process).is_some()) {
            return Err(Refusal::PersonOnly("open a conversation in a terminal").into());
        }
        let Some((card, _)) = self.store.card_of_conversation(peer.uid, conversation)? else {
            return Ok(None);
        };
        Ok(self
            .visible_by_id(Caller::Person(peer.uid), card)?
            .map(|(loaded, _)| loaded))
    }

    pub(crate) fn open_session(
        &mut self,
        call: CallId,
        peer: &Peer,
        session: OpenSession,
    ) -> Reply {
        let conversation = session.conversation;
        Refusal::unless_within("conversation's id", &conversation, CONVERSATION_BYTES)?;
        if conversation.is_empty() || conversation != clean_line(&conversation) {
            return Err(
                Refusal::Invalid("give the conversation's id, as plain text".into()).into(),
            );
        }
        let process = session.pid.map(|pid| own_process(peer, pid)).transpose()?;
        let known = self
            .session_card(peer, &conversation)?
            .map(|loaded| loaded.card.id);
        let card = match (known, session.adopt) {
            (None, Some(run)) => Some(
                self.make_card(Caller::Person(peer.uid), run, Purpose::Adoption)?
                    .0
                    .id,
            ),
            _ => known,
        };
        let boot = self.surroundings.boot.clone();
        let opened = card.map(|card| {
            self.apply(self.load(card)?, |card, step| {
                card.check_on_board()?;
                card.progress.conversation = Some(conversation);
                card.open_terminal(&boot, process, step);
                Ok(())
            })
        });
        let opened = opened.transpose()?.map(|((), card)| card);
        let Some(card) = opened else {
            return reply(SessionCard { card: None });
        };
        let leaving = card
            .progress
            .host
            .iter()
            .filter(|host| host.leaving)
            .map(|host| host.worker)
            .collect();
        let card = Some(self.card_view(&card, &self.store.project(card.project)?));
        self.reply_once_gone(call, leaving, SessionCard { card })
    }

    /// Keeps track of which process is which card's agent.
    pub(crate) fn note_terminal(&mut self, card: &Card, before: Option<&Card>) {
        let process = |card: &Card| {
            let terminal = card.progress.terminal.as_ref()?;
            terminal
                .process
                .filter(|_| terminal.boot == self.surroundings.boot)
        };
        let (old, new) = (before.and_then(process), process(card));
        let terminals = &mut self.workers.terminals;
        if old == new && before.is_some() {
            return;
        }
        if let Some(old) = old
            && terminals
                .get_mut(&old)
                .is_some_and(|seated| seated.is_empty_without(card.id))
        {
            terminals.remove(&old);
        }
        match (new, card.setup.agent.kind) {
            (Some(new), AgentKind::Codex) => {
                if let Seated::Shared(cards) = terminals
                    .entry(new)
                    .or_insert(Seated::Shared(BTreeSet::new()))
                {
                    cards.insert(card.id);
                }
            }
            (Some(new), _) => drop(terminals.insert(new, Seated::Alone(card.id, card.project))),
            (None, _) => {}
        }
    }
}

/// Until it arms a wait, a session has no card, and acts as its person. But the verbs for waits need
/// no approval, so they must not reach another card.
pub fn for_session_without_card(caller: Caller, peer: &Peer, call: &Call) -> Option<Reply> {
    if caller.own_card().is_some() || peer.claim.session.is_none() {
        return None;
    }
    Some(match call {
        Call::ListWaits { card: None } => reply(Waits::default()),
        Call::ActionsStatus { card: None, .. } => reply(ActionsList::default()),
        Call::AddMonitor { .. }
        | Call::RemoveMonitor { .. }
        | Call::WatchCard { .. }
        | Call::Unwatch { .. }
        | Call::WatchActions { .. }
        | Call::StopActions { .. } => Err(Refusal::Forbidden(
            "this session has armed no wait, and cannot change another card's. A person can, from a plain terminal".into(),
        )
        .into()),
        _ => return None,
    })
}

fn own_process(peer: &Peer, pid: i32) -> Result<ProcessId, Refusal> {
    let mut ancestors = peer.ancestry.iter().flatten();
    let found = ancestors.find(|process| process.pid == pid).copied();
    found.ok_or_else(|| Refusal::Invalid("the pid must be the caller's, or an ancestor's".into()))
}
