//! The calls that message, answer, stop and follow a card's agent.

use super::held::Awaited;
use super::outcome::{CallError, Reply};
use crate::api::replies::OneCard;
use crate::daemon::engine::{CallId, Engine};
use crate::model::access::Caller;
use crate::model::agent::Origin;
use crate::model::board::project::Project;
use crate::model::card::background::Report;
use crate::model::card::progress::message::Message;
use crate::model::card::{Card, Until};
use crate::model::delivery::notification::Audience;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::store::StoredCard;

impl Engine {
    /// Loads a card that the caller may message and stop, and its lead if that is the caller.
    fn controllable_card(
        &self,
        caller: Caller,
        reference: &str,
    ) -> Result<(StoredCard, Project, Option<Card>), CallError> {
        let Some(own) = caller.own_card() else {
            let (stored, project) = self.access(caller).manageable_card(Some(reference))?;
            return Ok((stored, project, None));
        };
        let (stored, project) = self.access(caller).visible(Some(reference))?;
        let lead = self
            .store
            .card(own)?
            .map(|lead| lead.card)
            .filter(|lead| lead.setup.can_delegate && stored.card.lead == Some(own));
        let lead = lead.ok_or(Refusal::PersonOnly(
            "message or stop a card that you did not start",
        ))?;
        Ok((stored, project, Some(lead)))
    }

    pub(crate) fn check_delegation_limit(&self, lead: CardId) -> Result<(), CallError> {
        let limit = self.limits.agents.delegated;
        match self.store.delegated_cards(lead)?.len() < limit {
            true => Ok(()),
            false => Err(Refusal::DelegationLimit(limit).into()),
        }
    }

    pub(crate) fn send(
        &mut self,
        caller: Caller,
        card: &str,
        text: String,
        is_automation: bool,
    ) -> Reply {
        let (stored, project, lead) = self.controllable_card(caller, card)?;
        if let Some(lead) = lead.as_ref().filter(|_| stored.card.is_done()) {
            self.check_delegation_limit(lead.id)?;
        }
        let (origin, audience) = sender(caller, lead.as_ref(), is_automation);
        let message = Message::new(text, origin, audience);
        let ((), card) = self.apply(stored, |card, step| card.send(message, step))?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn answer_request(
        &mut self,
        caller: Caller,
        reference: &str,
        words: &[String],
        request: Option<&str>,
    ) -> Reply {
        caller.person("answer an agent's request")?;
        let (stored, project) = self.access(caller).manageable_card(Some(reference))?;
        // A waiting script has no open request, so the answer is sent as a message.
        if stored.card.progress.reported.waiting.is_some() {
            return self.send(caller, reference, words.join(" "), false);
        }
        let ((), card) = self.apply(stored, |card, step| card.answer(words, request, step))?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn stop(&mut self, call: CallId, caller: Caller, card: &str) -> Reply {
        let (stored, project, lead) = self.controllable_card(caller, card)?;
        let ((), card) = self.update(stored, |card, step| card.stop(lead.is_none(), step))?;
        self.reply_once_ended(call, card, &project)
    }

    /// Replies with the card, once the processes that this call has ended are gone.
    pub(crate) fn reply_once_ended(
        &mut self,
        call: CallId,
        card: Card,
        project: &Project,
    ) -> Reply {
        let mut view = self.views().card(&card, project);
        view.live &= card.has_active_host();
        self.reply_after_workers_exit(call, Some(&card), OneCard { card: view })
    }

    pub(crate) fn report(&mut self, caller: Caller, report: Report) -> Reply {
        if caller.own_card().is_none() {
            return Err(Refusal::ReportNotFromAgent.into());
        }
        let (stored, project) = self.access(caller).visible(None)?;
        let ((), card) = self.apply(stored, |card, step| card.report(report, step))?;
        self.reply_with(&card, &project)
    }

    pub(crate) fn logs(
        &mut self,
        call: CallId,
        caller: Caller,
        card: Option<&str>,
        (cursor, follow): (u64, bool),
    ) -> Reply {
        let card = self.access(caller).visible_card(card)?.id;
        // The call is answered after this batch's entries are written.
        self.held_calls
            .add(call, (card, caller), Awaited::Entries { cursor, follow });
        self.batch.transcripts_requested.insert(card);
        Ok(None)
    }

    pub(crate) fn wait(&mut self, call: CallId, caller: Caller, card: &str, until: Until) -> Reply {
        let card = self.access(caller).visible_card(Some(card))?;
        if caller.own_card() == Some(card.id) {
            return Err(Refusal::WaitSelf.into());
        }
        self.held_calls
            .add(call, (card.id, caller), Awaited::Card(until));
        self.answer_waiters(&card)?;
        self.batch.slot_freed |= caller.own_card().is_some();
        Ok(None)
    }
}

/// The origin of a message, and the audience of the turn that it starts.
pub fn sender(caller: Caller, lead: Option<&Card>, is_automation: bool) -> (Origin, Audience) {
    match (caller, lead) {
        (_, Some(lead)) => (Origin::Lead, lead.progress.audience.delegated()),
        (Caller::Person(person), None) if !is_automation => (Origin::Person, Audience::of(person)),
        _ => (Origin::Automation, Audience::default()),
    }
}
