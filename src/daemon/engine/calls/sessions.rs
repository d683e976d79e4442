//! How a session in a person's terminal becomes a card, or takes one over.

use super::new_cards::Purpose;
use super::outcome::{CallError, Reply, reply};
use crate::api::by_kind::{ActionsList, WaitsByKind};
use crate::api::calls::{Call, OpenSession};
use crate::api::replies::SessionCard;
use crate::api::waits::WaitPage;
use crate::daemon::engine::{CallId, Engine, Peer};
use crate::model::access::Caller;
use crate::model::ids::ProcessId;
use crate::model::limits::CONVERSATION_BYTES;
use crate::model::refusal::Refusal;
use crate::model::text::clean_line;
use crate::store::StoredCard;

impl Engine {
    /// The card of one of the caller's own conversations. Refuses a process that Stib started.
    fn session_card(
        &self,
        peer: &Peer,
        conversation: &str,
    ) -> Result<Option<StoredCard>, CallError> {
        let mut ancestors = peer.ancestry.iter().flatten();
        if ancestors.any(|process| self.workers.of_process(process).is_some()) {
            return Err(Refusal::PersonOnly("open a conversation in a terminal").into());
        }
        let Some((card, _)) = self.store.card_of_conversation(peer.uid, conversation)? else {
            return Ok(None);
        };
        Ok(self
            .access(Caller::Person(peer.uid))
            .visible_by_id(card)?
            .map(|(stored, _)| stored))
    }

    pub(crate) fn open_session(
        &mut self,
        call: CallId,
        peer: &Peer,
        session: OpenSession,
    ) -> Reply {
        let conversation = session.conversation;
        Refusal::check_length("conversation's id", &conversation, CONVERSATION_BYTES)?;
        if conversation.is_empty() || conversation != clean_line(&conversation) {
            return Err(
                Refusal::Invalid("give the conversation's id, as plain text".into()).into(),
            );
        }
        let process = session.pid.map(|pid| own_process(peer, pid)).transpose()?;
        let known = self
            .session_card(peer, &conversation)?
            .map(|stored| stored.card.id);
        let card = match (known, session.adopt) {
            (None, Some(run)) => Some(
                self.make_card(Caller::Person(peer.uid), run, Purpose::Adoption)?
                    .0
                    .id,
            ),
            _ => known,
        };
        let boot = self.machine.boot.clone();
        let opened = card.map(|card| {
            self.apply(self.store.existing_card(card)?, |card, step| {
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
        let view = Some(self.views().card(&card, &self.store.project(card.project)?));
        self.reply_after_workers_exit(call, Some(&card), SessionCard { card: view })
    }
}

/// Answers the wait calls of a session that has no card yet. Such a session acts as its person, but
/// the wait verbs need no approval, so they must not reach another card.
pub fn for_session_without_card(caller: Caller, peer: &Peer, call: &Call) -> Option<Reply> {
    if caller.own_card().is_some() || peer.claim.session.is_none() {
        return None;
    }
    Some(match call {
        Call::ListWaits { card: None } => reply(WaitsByKind::default()),
        Call::GetWaits { card: None, .. } => reply(WaitPage::default()),
        Call::ActionsStatus { card: None, .. } => reply(ActionsList::default()),
        Call::ArmWait { .. }
        | Call::CancelWaits { .. }
        | Call::GetJob { .. }
        | Call::MarkWarned { .. }
        | Call::AddMonitor { .. }
        | Call::RemoveMonitor { .. }
        | Call::WatchCard { .. }
        | Call::Unwatch { .. }
        | Call::WatchActions { .. }
        | Call::StopActions { .. } => Err(Refusal::SessionHasNoCard.into()),
        _ => return None,
    })
}

fn own_process(peer: &Peer, pid: i32) -> Result<ProcessId, Refusal> {
    let mut ancestors = peer.ancestry.iter().flatten();
    let found = ancestors.find(|process| process.pid == pid).copied();
    found.ok_or_else(|| Refusal::Invalid("the pid must be the caller's, or an ancestor's".into()))
}
