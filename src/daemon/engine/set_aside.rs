//! Telling those whom it concerns that the store has set a row aside, and bringing the rest in line.

use std::collections::BTreeMap;

use super::consequences::Consequence;
use super::workers::Duty;
use super::{Engine, Output};
use crate::model::agent::EntryKind;
use crate::model::card::Shelf;
use crate::model::delivery::notification::{Audience, Occasion};
use crate::model::delivery::outbox::{EventKind, Source};
use crate::model::ids::{CardId, ProjectId, WaitId};
use crate::model::wait::watched_card::Sighting;
use crate::store::{SetAside, StoreError, Unreadable};

impl Engine {
    /// Comes last in a batch, since any step of one can meet an unreadable row.
    pub(super) fn report_set_aside(&mut self) -> Result<(), StoreError> {
        while let rows = self.store.take_set_aside()?
            && !rows.is_empty()
        {
            for SetAside { what, file } in rows {
                let kept = format!("A copy is kept for repair in {}", file.display());
                match what {
                    Unreadable::Card(card) => self.report_card(card, &kept)?,
                    Unreadable::Project(project) => self.report_project(project, &kept)?,
                    Unreadable::Wait {
                        card,
                        id,
                        target_key,
                    } => self.report_wait((card, id), target_key, &kept)?,
                    Unreadable::Event(card) => self.report_event(card, &kept)?,
                    Unreadable::Detail(card, words) => self.update_if_there(card, |_, step| {
                        let note = format!("{words} could not be read, and was set aside. {kept}");
                        step.transcribe(EntryKind::Note, note);
                    })?,
                }
                self.draw_consequences()?;
            }
            self.summary_is_stale = true;
            self.pending.place_freed = true;
            while self.start_deferred()? {
                self.draw_consequences()?;
            }
            self.sync_pollers()?;
        }
        Ok(())
    }

    fn report_card(&mut self, id: CardId, kept: &str) -> Result<(), StoreError> {
        // The replacement does not know the card's host, so no rule would end it.
        let hosts = (self.workers.all())
            .filter(|worker| matches!(worker.duty, Duty::Host(_)) && worker.label.card == id);
        let dismissals = hosts.map(|host| Output::Dismiss(host.label.worker));
        self.pending.outputs.extend(dismissals);
        let Some(loaded) = self.find(id)? else {
            return Ok(());
        };
        let ((), card) = self.update(loaded, |card, step| {
            let ended: String = (card.waits())
                .map(|(id, kind)| format!(", {} {id}", kind.noun()))
                .collect();
            card.shelve(Shelf::Archived, "the card was set aside", step);
            let text = format!(
                "the card's stored record could not be read, so the card was set aside and \
                 archived. This has ended its turn, its undelivered events{ended}. {kept}"
            );
            card.alert(Occasion::Error, text, step);
        })?;
        self.pending.saved.insert(id);

        let project = self.store.project(card.project)?;
        let mut last = Sighting::of(&card, &project, self.now.steady, &self.limits);
        last.gone = Some("set aside, as its stored record could not be read".into());
        let consequences = &mut self.pending.consequences;
        consequences.retain(|next| !matches!(next, Consequence::Seen(seen) if seen.card == id));
        consequences.push_back(Consequence::Seen(Box::new(last)));
        Ok(())
    }

    /// Each owner is told once, on their newest card.
    fn report_project(&mut self, id: ProjectId, kept: &str) -> Result<(), StoreError> {
        let key = self.store.project(id)?.key;
        self.announce_project(id, None);
        let newest: BTreeMap<_, _> = (self.store.cards_of_project(id)?.into_iter())
            .map(|(card, owner)| (owner, card))
            .collect();
        for card in newest.into_values() {
            let text = format!(
                "the stored record of the project {key} could not be read, and was set aside. Its \
                 cards go on, but it may have lost its own columns: see `stib columns list`. {kept}"
            );
            self.update_if_there(card, |card, step| card.alert(Occasion::Error, text, step))?;
        }
        Ok(())
    }

    /// The agent is woken too, since it would wait for ever.
    fn report_wait(
        &mut self,
        (card, id): (CardId, WaitId),
        target_key: Option<String>,
        kept: &str,
    ) -> Result<(), StoreError> {
        let runner = self.schedule.remove(id);
        self.pending.outputs.extend(runner.map(Output::Dismiss));
        self.waiters.hurry_first_run(card, id, self.now.steady);
        let Some(loaded) = self.find(card)? else {
            return Ok(());
        };
        let owner = loaded.card.owner;
        (self.pending.changed_targets).extend(target_key.map(|key| (owner, key)));
        let news = "is no longer armed, since its stored record could not be read. Arm it again";
        let updated = self.update(loaded, |card, step| {
            let name = format!("wait {id}");
            card.alert(
                Occasion::WaitFailing,
                format!("{name} {news}. {kept}"),
                step,
            );
            if card.shelf.is_none() {
                let source = Source {
                    wait: id,
                    name,
                    audience: Audience::of(owner),
                };
                (card.outbox).push(&source, EventKind::Notice, news.into(), step);
            }
        });
        updated.map(drop)
    }

    fn report_event(&mut self, card: CardId, kept: &str) -> Result<(), StoreError> {
        // Loading the card comes first, since it deletes the events if the card is unreadable too.
        let Some(loaded) = self.find(card)? else {
            return Ok(());
        };
        let events = self.store.events(card, None)?;
        let updated = self.update(loaded, |card, step| {
            card.outbox.recount(&events);
            let text = format!(
                "the stored record of an undelivered event could not be read, and was set aside. \
                 The agent gets what is left of it, or else a notice. {kept}"
            );
            card.alert(Occasion::WaitFailing, text, step);
        });
        updated.map(drop)
    }
}
