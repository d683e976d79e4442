//! People's login names. They are cached, since a directory service may be slow to give one.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use crate::model::text::shorten;
use crate::store::{Store, StoreError};

pub struct Names {
    cache: RefCell<BTreeMap<Uid, String>>,
    name_of: fn(Uid) -> String,
    uid_of: fn(&str) -> Option<Uid>,
}

impl Names {
    pub fn new(name_of: fn(Uid) -> String, uid_of: fn(&str) -> Option<Uid>) -> Self {
        Self {
            cache: RefCell::default(),
            name_of,
            uid_of,
        }
    }

    pub fn of(&self, person: Uid) -> String {
        let mut cache = self.cache.borrow_mut();
        cache
            .entry(person)
            .or_insert_with(|| (self.name_of)(person))
            .clone()
    }

    pub fn uid(&self, typed: &str) -> Result<Uid, Refusal> {
        let (name, uid_of) = (typed.trim(), self.uid_of);
        let found = uid_of(name).or_else(|| uid_of(&name.to_lowercase()));
        // A number names a member whose account has been removed.
        let found = found.or_else(|| name.parse().ok().map(Uid));
        found.ok_or_else(|| Refusal::UserNotFound(shorten(name, 40)))
    }

    pub fn set(&mut self, person: Uid, name: String) {
        self.cache.get_mut().insert(person, name);
    }

    pub fn forget(&mut self, person: Uid) {
        self.cache.get_mut().remove(&person);
    }

    /// Names the spare uids under which removed accounts' state is kept.
    pub fn add_removed_accounts(&mut self, store: &Store) -> Result<(), StoreError> {
        for (spare, account) in store.removed_accounts()? {
            self.set(spare, format!("{} (removed)", account.name));
        }
        Ok(())
    }
}
