//! The calls by which a session in a person's terminal comes and goes.

use super::calls::{Reply, reply};
use super::changes::Loaded;
use super::new_cards::Purpose;
use super::{CallId, Engine, Fault, Peer};
use crate::api::calls::OpenSession;
use crate::api::replies::SessionCard;
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::ids::ProcessId;
use crate::model::limits::CONVERSATION_BYTES;
use crate::model::refusal::Refusal;
use crate::model::terminal::Terminal;
use crate::model::text::clean_line;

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

    pub(super) fn open_session(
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
        let earlier =
            process.and_then(|process| self.workers.terminals.get(&process).map(|(card, _)| *card));
        let terminal = Terminal {
            boot: self.surroundings.boot.clone(),
            process,
            retry_at: None,
        };
        let opened = card.map(|card| {
            self.apply(self.load(card)?, |card, step| {
                card.progress.conversation = Some(conversation);
                card.open_terminal(terminal, session.interrupt, step)
            })
        });
        let opened = opened.transpose()?.map(|((), card)| card);
        // The process has turned to this conversation from another.
        if let Some(earlier) = earlier.filter(|earlier| Some(*earlier) != card) {
            self.update(self.load(earlier)?, Card::close_terminal)?;
        }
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

    pub(super) fn close_session(&mut self, peer: &Peer, conversation: &str) -> Reply {
        let Some(loaded) = self.session_card(peer, conversation)? else {
            return reply(SessionCard { card: None });
        };
        let card = self.update(loaded, Card::close_terminal)?.1;
        let card = Some(self.card_view(&card, &self.store.project(card.project)?));
        reply(SessionCard { card })
    }

    /// Keeps track of which process is which card's agent.
    pub(super) fn note_terminal(&mut self, card: &Card, before: Option<&Card>) {
        let process = |card: &Card| {
            let terminal = card.progress.terminal.as_ref()?;
            terminal
                .process
                .filter(|_| terminal.boot == self.surroundings.boot)
        };
        let (old, new) = (before.and_then(process), process(card));
        let terminals = &mut self.workers.terminals;
        if let Some(old) = old.filter(|old| {
            terminals
                .get(old)
                .is_some_and(|(holder, _)| *holder == card.id)
        }) {
            terminals.remove(&old);
        }
        terminals.extend(new.map(|new| (new, (card.id, card.project))));
    }
}

fn own_process(peer: &Peer, pid: i32) -> Result<ProcessId, Refusal> {
    let mut ancestors = peer.ancestry.iter().flatten();
    let found = ancestors.find(|process| process.pid == pid).copied();
    found.ok_or_else(|| Refusal::Invalid("the pid must be the caller's, or an ancestor's".into()))
}
