//! Keeping a removed account's state from the next account with its uid, and what root does with it.

use serde_json::json;

use super::outcome::{CallError, Reply, reply};
use crate::api::calls::RemovedAccountView;
use crate::api::replies::{ChangeKind, Mode};
use crate::daemon::engine::Engine;
use crate::model::access::Caller;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::store::StoreError;
use crate::store::tables::accounts::{AccountData, KnownAccount, RemovedAccount};
use crate::sys::accounts::SPARE_UIDS;
use crate::sys::accounts::identity::Observation;

/// One call deletes this many, so that other calls are answered in between.
const PURGED_AT_ONCE: usize = 50;

impl Engine {
    /// Everyone with stored state, and what is known of their account.
    pub fn accounts(&self) -> Result<Vec<(Uid, KnownAccount)>, StoreError> {
        let mut known = self.store.known_accounts()?;
        for person in self.store.people()? {
            known.entry(person).or_default();
        }
        Ok(known.into_iter().collect())
    }

    /// Sets the uid's state aside if its account has ended, and returns the uid's generation.
    pub(crate) fn observe_account(
        &mut self,
        uid: Uid,
        seen: &Observation,
    ) -> Result<u64, StoreError> {
        let stored = self.store.known_account(uid)?;
        let mut known = stored.clone().unwrap_or_default();
        let ended = match known.identity.take_if(|identity| seen.ends(identity)) {
            Some(ended) => Some((ended.account.name, self.store.account_data(uid, None)?)),
            None if stored.is_none() => self.unrecorded_predecessor(uid, seen)?,
            None => None,
        };
        self.names.forget(uid);
        if let Some((name, holdings)) = ended {
            known.generation += 1;
            self.set_account_aside(uid, name, &holdings)?;
        }
        known.identity = seen.identity(known.identity.as_ref()).or(known.identity);
        if let Some(identity) = &known.identity {
            let name = identity.account.name.clone();
            self.names.set(uid, name);
        }
        if known != stored.unwrap_or_default() {
            self.store.save_known_account(uid, &known)?;
        }
        Ok(known.generation)
    }

    /// For state from a release that stored only the uid: the name of an earlier account that had
    /// it, and what is that account's.
    fn unrecorded_predecessor(
        &mut self,
        uid: Uid,
        seen: &Observation,
    ) -> Result<Option<(String, AccountData)>, StoreError> {
        let mut found = seen.predecessor_deleted();
        if found.is_none()
            && let Some(&oldest) = self.store.cards_of(uid, 1)?.first()
            && let Some(card) = self.store.card(oldest)?.map(|stored| stored.card)
            && let Some(path) = card.setup.environment.get("PATH")
        {
            found = seen
                .other_home(card.created_at, &card.setup.directory, path)
                .filter(|(name, _)| (self.machine.uid_of)(name).is_none());
        }
        let Some((name, before)) = found else {
            return Ok(None);
        };
        let holdings = self.store.account_data(uid, Some(before))?;
        Ok((!holdings.is_empty()).then_some((name, holdings)))
    }

    /// Returns the spare uid that has the state now, unless there was none.
    fn set_account_aside(
        &mut self,
        uid: Uid,
        name: String,
        holdings: &AccountData,
    ) -> Result<Option<Uid>, StoreError> {
        if holdings.is_empty() {
            return Ok(None);
        }
        let last = self.store.removed_accounts()?.into_keys().max();
        let last = last.into_iter().chain(self.store.people()?);
        let last = last.filter(|uid| SPARE_UIDS.contains(&uid.0)).max();
        let spare = Uid(last.map_or(SPARE_UIDS.start, |last| last.0 + 1));
        for &card in &holdings.own_cards {
            self.update_if_there(card, |card, step| {
                card.progress.terminal = None;
                if card.progress.host.is_some() || card.progress.turn.is_some() {
                    card.stop(true, step);
                }
            })?;
        }
        tracing::warn!(
            "the account {name} (uid {uid}) is gone, so what it had is set aside. See `stib accounts`"
        );
        let removed = RemovedAccount {
            name,
            uid,
            removed_at: self.now.wall,
            is_closed: false,
        };
        self.store.save_removed_account(spare, &removed)?;
        self.names.add_removed_accounts(&self.store)?;
        self.move_account_data(holdings, uid, spare)?;
        Ok(Some(spare))
    }

    /// Moves stored state to another uid, and ends all that runs for it under the old one.
    fn move_account_data(
        &mut self,
        holdings: &AccountData,
        from: Uid,
        to: Uid,
    ) -> Result<(), StoreError> {
        self.apply_cross_card_effects()?;

        self.store.move_account_data(holdings, from, to)?;

        let labels = self.workers.all().map(|worker| worker.label);
        let ended = labels.filter(|it| it.owner == from && holdings.own_cards.contains(&it.card));
        self.batch.outputs.dismiss(ended.map(|label| label.worker));
        for &id in &holdings.own_cards {
            if let Some(card) = self.store.card(id)?.map(|stored| stored.card) {
                for wait in card.waits.iter() {
                    self.stop_serving(id, wait.id);
                    self.serve_wait(&card, wait)?;
                }
                self.feed.announce(&card, ChangeKind::Card);
            }
        }
        for &project in &holdings.projects {
            self.feed.announce_project(project, Some(from));
        }
        for card in self.held_calls.cards() {
            if let Some(stored) = self.store.card(card)? {
                let project = self.store.project(stored.card.project)?;
                self.held_calls.refuse(
                    card,
                    |waiter| !waiter.sees(&project),
                    &mut self.batch.outputs,
                );
            }
        }
        Ok(())
    }

    fn check_administers(&self, caller: Caller) -> Result<(), Refusal> {
        match (caller.person("manage accounts")?, self.machine.mode) {
            (Uid::ROOT, Mode::System) => Ok(()),
            (_, Mode::System) => Err(Refusal::AccountsNeedRoot),
            _ => Err(Refusal::AccountsNeedSystemService),
        }
    }

    /// The removed account with this id, or the only one with this name.
    fn removed_account(
        &self,
        caller: Caller,
        typed: &str,
    ) -> Result<(Uid, RemovedAccount), CallError> {
        self.check_administers(caller)?;
        let typed = typed.trim();
        let mut found = self.store.removed_accounts()?;
        found.retain(|spare, it| !it.is_closed && (it.name == typed || spare.to_string() == typed));
        match (found.pop_first(), found.is_empty()) {
            (Some(only), true) => Ok(only),
            (Some(_), false) => Err(Refusal::RemovedAccountAmbiguous(shorten(typed, 40)).into()),
            (None, _) => Err(Refusal::RemovedAccountNotFound(shorten(typed, 40)).into()),
        }
    }

    fn removed_view(
        &self,
        id: Uid,
        account: RemovedAccount,
    ) -> Result<RemovedAccountView, CallError> {
        Ok(RemovedAccountView {
            id,
            name: account.name,
            uid: account.uid,
            removed_at: account.removed_at,
            cards: self.store.count_cards(id)?,
            projects: self.store.count_projects(id)?,
        })
    }

    pub(crate) fn list_removed_accounts(&self, caller: Caller) -> Reply {
        self.check_administers(caller)?;
        let removed = self.store.removed_accounts()?.into_iter();
        let open = removed.filter(|(_, account)| !account.is_closed);
        let views = open.map(|(spare, account)| self.removed_view(spare, account));
        reply(json!({"accounts": views.collect::<Result<Vec<_>, _>>()?}))
    }

    pub(crate) fn remove_account(&mut self, caller: Caller, user: &str) -> Reply {
        self.check_administers(caller)?;
        // After `userdel` the name no longer leads to the uid.
        let known = self.store.known_accounts()?.into_iter();
        let mut names = known.filter_map(|(uid, it)| Some((uid, it.identity?.account.name)));
        let remembered = names.find(|(_, name)| name == user.trim());
        let uid =
            (self.names.uid(user)).or_else(|unknown| remembered.map(|it| it.0).ok_or(unknown))?;
        let (name, holdings) = (self.names.of(uid), self.store.account_data(uid, None)?);
        let spare = match SPARE_UIDS.contains(&uid.0) {
            true => None,
            false => self.set_account_aside(uid, name.clone(), &holdings)?,
        };
        let spare = spare.ok_or(Refusal::NothingToSetAside(name))?;
        let (spare, account) = self.removed_account(caller, &spare.to_string())?;
        reply(json!({"account": self.removed_view(spare, account)?}))
    }

    pub(crate) fn restore_account(&mut self, caller: Caller, typed: &str, user: &str) -> Reply {
        let (spare, account) = self.removed_account(caller, typed)?;
        let uid = self.names.uid(user)?;
        if uid != Uid::ROOT
            && (self.store.known_account(uid)?).is_none_or(|it| it.identity.is_none())
        {
            return Err(Refusal::UserNotFound(shorten(user, 40)).into());
        }
        let view = self.removed_view(spare, account.clone())?;
        self.move_account_data(&self.store.account_data(spare, None)?, spare, uid)?;
        tracing::info!("gave what {} had to uid {uid}", account.name);
        self.close(spare, account)?;
        reply(json!({"account": view}))
    }

    /// Deletes some of a removed account's cards, and after the last its memberships. The reply
    /// counts what is left.
    pub(crate) fn purge_account(&mut self, caller: Caller, typed: &str) -> Reply {
        let (spare, account) = self.removed_account(caller, typed)?;
        for card in self.store.cards_of(spare, PURGED_AT_ONCE)? {
            match self.store.card(card)? {
                Some(stored) => drop(self.erase_card(stored)?),
                None => self.store.delete_card(card)?,
            }
            self.apply_cross_card_effects()?;
        }
        if self.store.count_cards(spare)? == 0 {
            for mut project in self.store.projects_of(Some(spare))? {
                for card in self.store.cards_concerning(project.id, spare)? {
                    self.update_if_there(card, |card, _| {
                        card.shared_with.remove(&spare);
                    })?;
                }
                // A project keeps its last member.
                if project.remove_member(spare).is_ok() {
                    self.save_project(&project)?;
                }
            }
            tracing::info!("deleted what {} had", account.name);
            self.close(spare, account.clone())?;
        }
        reply(json!({"account": self.removed_view(spare, account)?}))
    }

    fn close(&mut self, spare: Uid, mut account: RemovedAccount) -> Result<(), StoreError> {
        account.is_closed = true;
        self.store.save_removed_account(spare, &account)
    }
}
