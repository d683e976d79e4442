//! The calls on card watches, and how a target's changes reach them.

use serde_json::json;

use crate::api::replies::OneWatch;
use crate::daemon::engine::Engine;
use crate::daemon::engine::callers::audience;
use crate::daemon::engine::calls::{Reply, reply};
use crate::daemon::engine::consequences::Consequence;
use crate::model::access::Caller;
use crate::model::card::Card;
use crate::model::ids::WaitId;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::model::wait::WaitKind;
use crate::model::wait::card_watch::WatchSpec;
use crate::model::wait::watched_card::Sighting;
use crate::store::StoreError;

impl Engine {
    pub(crate) fn watch_card(
        &mut self,
        caller: Caller,
        card: Option<&str>,
        target: &str,
        spec: WatchSpec,
    ) -> Reply {
        let (loaded, project) = self.manageable(caller, card)?;
        self.check_storage(loaded.card.owner)?;
        let found = self
            .resolve(target)?
            .map(|id| self.find(id))
            .transpose()?
            .flatten();
        let found = found.filter(|target| target.card.project == project.id);
        let target = found
            .ok_or_else(|| Refusal::WatchTargetNotFound(shorten(target, 40)))?
            .card;
        let sighting = Sighting::of(&target, &project, self.now.steady, &self.limits);
        let is_circular = self.store.waits_until_done(target.id, loaded.card.id)?;
        let audience = audience(caller, &loaded.card);
        let (watch, card) = self.apply(loaded, |card, step| {
            card.add_watch((&sighting, is_circular), (spec, audience), &project, step)
        })?;
        reply(OneWatch {
            watch: self.watch_view(&card, &watch)?,
        })
    }

    pub(crate) fn unwatch(&mut self, caller: Caller, card: Option<&str>, id: WaitId) -> Reply {
        let loaded = self.card_with(caller, card, (WaitKind::Watch, id))?;
        self.check_manages(caller, &loaded.card)?;
        self.apply(loaded, |card, _| card.remove_watch(id))?;
        reply(json!({"id": id}))
    }

    pub(crate) fn show_to_watchers(&mut self, card: &Card) -> Result<(), StoreError> {
        if self.store.is_watched(card.id)? {
            let sighting = Sighting::of(
                card,
                &self.store.project(card.project)?,
                self.now.steady,
                &self.limits,
            );
            self.pending
                .consequences
                .push_back(Consequence::Seen(Box::new(sighting)));
        }
        Ok(())
    }

    /// Cards that have worn each other out are one matter to their owner, who is told of the first.
    pub(crate) fn shares_alert(&self, card: &Card) -> Result<bool, StoreError> {
        let waker = card.progress.wakes.woken_by.map(|waker| self.find(waker));
        Ok(waker.transpose()?.flatten().is_some_and(|waker| {
            waker.card.owner == card.owner
                && waker.card.progress.wakes.owner_told
                && (waker.card.out_of_wakes(self.now.steady, &self.limits)).is_some()
        }))
    }

    /// Loads only those watchers to whom the sighting is news.
    pub(crate) fn tell_watchers(&mut self, target: &Sighting) -> Result<(), StoreError> {
        for (watcher, before) in self.store.watches_on(target.card)? {
            let mut watch = before.clone();
            watch.observe(target, self.now.steady);
            if watch != before {
                self.update(self.load(watcher)?, |card, step| card.observe(target, step))?;
            }
        }
        Ok(())
    }
}
