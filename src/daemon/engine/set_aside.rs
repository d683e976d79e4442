//! Telling those whom it concerns that the store has set a row aside, and bringing the rest in line.

use std::collections::BTreeMap;

use super::Engine;
use crate::model::agent::EntryKind;
use crate::model::card::Shelf;
use crate::model::delivery::event::{EventKind, Sender};
use crate::model::delivery::notification::{Audience, NotificationKind};
use crate::model::ids::{CardId, ProjectId, WaitId};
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
                    Unreadable::Wait { card, id } => self.report_wait(card, id, &kept)?,
                    Unreadable::Event(card) => self.report_event(card, &kept)?,
                    Unreadable::Detail(card, words) => self.update_if_there(card, |_, step| {
                        let note = format!("{words} could not be read, and was set aside. {kept}");
                        step.transcribe(EntryKind::Note, note);
                    })?,
                }
                self.apply_cross_card_effects()?;
            }
            self.is_summary_stale = true;
            self.batch.slot_freed = true;
            self.start_deferred()?;
        }
        Ok(())
    }

    fn report_card(&mut self, id: CardId, kept: &str) -> Result<(), StoreError> {
        // The replacement does not know the card's host, so no rule would end it.
        let hosts = self.workers.hosts().filter(|host| host.label.card == id);
        self.batch
            .outputs
            .dismiss(hosts.map(|host| host.label.worker));
        let Some(stored) = self.store.card(id)? else {
            return Ok(());
        };
        let ((), card) = self.update(stored, |card, step| {
            let ended: String = (card.waits.iter())
                .map(|wait| format!(", {} {}", wait.trigger.family().noun(), wait.id))
                .collect();
            card.shelve(Shelf::Archived, "the card was set aside", step);
            let text = format!(
                "the card's stored record could not be read, so the card was set aside and \
                 archived. This has ended its turn, its undelivered events{ended}. {kept}"
            );
            card.alert(NotificationKind::Error, text, step);
        })?;
        self.batch.saved.insert(id);

        let project = self.store.project(card.project)?;
        let mut last = card.as_watched(&project, self.now.steady, &self.limits);
        last.gone = Some("set aside, as its stored record could not be read".into());
        self.batch.show_last(last);
        Ok(())
    }

    /// Each owner is told once, on their newest card.
    fn report_project(&mut self, id: ProjectId, kept: &str) -> Result<(), StoreError> {
        let key = self.store.project(id)?.key;
        self.feed.announce_project(id, None);
        let newest: BTreeMap<_, _> = (self.store.cards_of_project(id)?.into_iter())
            .map(|(card, owner)| (owner, card))
            .collect();
        for card in newest.into_values() {
            let text = format!(
                "the stored record of the project {key} could not be read, and was set aside. Its \
                 cards go on, but it may have lost its own columns: see `stib columns list`. {kept}"
            );
            self.update_if_there(card, |card, step| {
                card.alert(NotificationKind::Error, text, step)
            })?;
        }
        Ok(())
    }

    /// The agent is woken too, since it would wait for ever.
    fn report_wait(&mut self, card: CardId, id: WaitId, kept: &str) -> Result<(), StoreError> {
        self.stop_serving(card, id);
        let Some(stored) = self.store.card(card)? else {
            return Ok(());
        };
        let owner = stored.card.owner;
        self.batch.saved.insert(card);
        let news = "is no longer armed, since its stored record could not be read. Arm it again";
        let updated = self.update(stored, |card, step| {
            let name = format!("wait {id}");
            card.alert(
                NotificationKind::WaitFailing,
                format!("{name} {news}. {kept}"),
                step,
            );
            if card.shelf.is_none() {
                let sender = Sender {
                    wait: id,
                    name,
                    audience: Audience::of(owner),
                };
                (card.outbox).push(&sender, EventKind::Notice, news.into(), step);
            }
        });
        updated.map(drop)
    }

    fn report_event(&mut self, card: CardId, kept: &str) -> Result<(), StoreError> {
        // Loading the card comes first, since it deletes the events if the card is unreadable too.
        let Some(stored) = self.store.card(card)? else {
            return Ok(());
        };
        let events = self.store.events(card, None)?;
        let updated = self.update(stored, |card, step| {
            card.outbox.recount(&events);
            let text = format!(
                "the stored record of an undelivered event could not be read, and was set aside. \
                 The agent gets what is left of it, or else a notice. {kept}"
            );
            card.alert(NotificationKind::WaitFailing, text, step);
        });
        updated.map(drop)
    }
}
