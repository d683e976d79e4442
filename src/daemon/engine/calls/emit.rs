//! `Emit`: passing an event to the waits for its name.

use super::outcome::{Reply, reply};
use crate::api::waits::Emitted;
use crate::daemon::engine::state::Engine;
use crate::model::access::Caller;
use crate::model::ids::WaitId;
use crate::model::refusal::Refusal;
use crate::model::wait::event::{Emit, emit_text, event_name};

impl Engine {
    /// A `job` has the rights of its card's agent, but that card hears it.
    pub(crate) fn emit(
        &mut self,
        (caller, job): (Caller, Option<WaitId>),
        project: Option<&str>,
        name: &str,
        text: &str,
    ) -> Reply {
        let (name, text) = (event_name(name)?, emit_text(text)?);
        let project = match (project, caller) {
            (Some(key), _) => self.access(caller).project_named(key)?.id,
            (None, Caller::Agent { project, .. }) => project,
            (None, Caller::Person(_)) => {
                return Err(Refusal::Invalid("name the project with --project KEY".into()).into());
            }
        };
        let (person, sender) = match caller {
            Caller::Person(person) => (person, self.names.of(person)),
            Caller::Agent { card, .. } => {
                let who = job.map_or("the agent".into(), |job| format!("job {job}"));
                let owner = self.store.existing_card(card)?.card.owner;
                (owner, format!("{who} of card {}", card.tag()))
            }
        };
        self.check_storage(person)?;
        let agent = caller.own_card().filter(|_| job.is_none());
        let emit = Emit {
            name,
            at: self.now.wall,
            person,
            agent,
            sender,
            text,
        };
        self.store.save_emit(project, &emit)?;

        let (mut heard, mut listening) = (0, 0);
        for card in self.store.cards_awaiting_event(project, &emit.name)? {
            let stored = self.store.existing_card(card)?;
            if !stored.card.hears(&emit) {
                continue;
            }
            let events = stored.card.waits.iter().filter_map(|wait| wait.event());
            listening += events.filter(|event| event.name == emit.name).count();
            if self.store.queued_bytes(stored.card.owner)? <= self.limits.people.stored_bytes {
                heard += self
                    .update(stored, |card, step| {
                        card.waits.hear(&emit, &mut card.outbox, step)
                    })?
                    .0;
            }
        }
        reply(Emitted {
            heard,
            missed: listening - heard,
        })
    }
}
