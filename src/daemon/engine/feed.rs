//! The latest changes, for the callers that show the board or pass changes on as signals.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde_json::Value;

use super::inputs::{CallId, Outputs};
use crate::api::replies::{Change, ChangeKind, Changes};
use crate::model::access::Caller;
use crate::model::board::project::Project;
use crate::model::card::{Card, State};
use crate::model::ids::{CardId, ProjectId, Uid, WaitId};
use crate::model::refusal::Refusal;
use crate::store::{Store, StoreError};

/// A follower that is further behind than this is told to read everything again.
const KEPT_CHANGES: usize = 2048;
/// A deleted card's settled record is kept in memory, so larger details are left out of it.
const KEPT_DETAILS_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq)]
struct Item {
    kind: ChangeKind,
    project: ProjectId,
    card: Option<(CardId, State)>,
    settled: Option<Settled>,
    /// A person who has left the project. They get this change too, so that their board drops it.
    removed_member: Option<Uid>,
}

/// An Actions watch that has settled.
#[derive(Debug, Clone, PartialEq)]
struct Settled {
    watch: WaitId,
    owner: Uid,
    /// Set once the card is deleted. Until then the record is in the store.
    record: Option<Box<Value>>,
}

#[derive(Debug)]
pub struct Feed {
    items: VecDeque<Item>,
    /// The current batch's changes, which are published after its commit.
    unpublished: Vec<Item>,
    /// The cursor after the last item.
    end: u64,
    followers: BTreeMap<CallId, (Caller, u64)>,
}

impl Item {
    fn of(card: &Card, kind: ChangeKind) -> Self {
        Self {
            kind,
            project: card.project,
            card: Some((card.id, card.state())),
            settled: None,
            removed_member: None,
        }
    }
}

impl Feed {
    /// Cursors start from the current time, so that an earlier daemon's cursors are invalid.
    pub fn new(now: Timestamp) -> Self {
        Self {
            items: VecDeque::new(),
            unpublished: Vec::new(),
            end: now.as_microsecond().unsigned_abs(),
            followers: BTreeMap::new(),
        }
    }

    pub fn forget(&mut self, call: CallId) {
        self.followers.remove(&call);
    }

    pub fn announce(&mut self, card: &Card, kind: ChangeKind) {
        self.push(Item::of(card, kind));
    }

    pub fn announce_settled(&mut self, card: &Card, watch: WaitId) {
        let settled = Some(Settled {
            watch,
            owner: card.owner,
            record: None,
        });
        self.push(Item {
            settled,
            ..Item::of(card, ChangeKind::ActionsSettled)
        });
    }

    pub fn announce_project(&mut self, project: ProjectId, removed_member: Option<Uid>) {
        self.push(Item {
            kind: ChangeKind::Project,
            project,
            card: None,
            settled: None,
            removed_member,
        });
    }

    /// Must precede deleting the card's rows, since it copies their settled records.
    pub fn announce_deletion(&mut self, card: &Card, store: &Store) -> Result<(), StoreError> {
        let items = self.items.iter_mut().chain(&mut self.unpublished);
        let its_own = items.filter(|item| item.card.is_some_and(|(id, _)| id == card.id));
        for settled in its_own.filter_map(|item| item.settled.as_mut()) {
            settled.record = store
                .settled_actions(card.id, Some(settled.watch))?
                .pop()
                .map(Box::new);
            if let Some(Value::Object(fields)) = settled.record.as_deref_mut() {
                fields.retain(|_, field| field.to_string().len() <= KEPT_DETAILS_BYTES);
            }
        }
        self.announce(card, ChangeKind::Deleted);
        Ok(())
    }

    fn push(&mut self, item: Item) {
        if self.unpublished.last() != Some(&item) {
            self.unpublished.push(item);
        }
    }

    pub fn unpublished_count(&self) -> usize {
        self.unpublished.len()
    }

    /// Discards all but the first `count` changes of the current batch.
    pub fn truncate_unpublished(&mut self, count: usize) {
        self.unpublished.truncate(count);
    }

    /// The reply to `Changes`, or `None` if it is held until something changes.
    pub fn follow(
        &mut self,
        call: CallId,
        caller: Caller,
        cursor: Option<u64>,
        store: &Store,
    ) -> Result<Option<Changes>, StoreError> {
        let changes = self.since(
            caller,
            cursor.unwrap_or(self.end),
            store,
            &mut BTreeMap::new(),
        )?;
        if cursor.is_none() || changes.missed || !changes.changes.is_empty() {
            return Ok(Some(changes));
        }
        self.followers.insert(call, (caller, changes.cursor));
        Ok(None)
    }

    pub fn publish(&mut self, store: &Store, outputs: &mut Outputs) {
        if self.unpublished.is_empty() {
            return;
        }
        self.end += self.unpublished.len() as u64;
        self.items.extend(self.unpublished.drain(..));
        self.items
            .drain(..self.items.len().saturating_sub(KEPT_CHANGES));
        let mut projects = BTreeMap::new();
        for (call, (caller, cursor)) in std::mem::take(&mut self.followers) {
            match self.since(caller, cursor, store, &mut projects) {
                Ok(changes) if changes.changes.is_empty() && !changes.missed => {
                    self.followers.insert(call, (caller, changes.cursor));
                }
                Ok(changes) => outputs.answer(call, changes),
                Err(error) => outputs.refuse(call, Refusal::StorageFailed(error.to_string())),
            }
        }
    }

    /// The changes after `cursor` that the caller may see. `projects` is a cache, so that many
    /// followers cost one read.
    fn since(
        &self,
        caller: Caller,
        cursor: u64,
        store: &Store,
        projects: &mut BTreeMap<ProjectId, Project>,
    ) -> Result<Changes, StoreError> {
        let unseen = (self.end.checked_sub(cursor)).and_then(|count| usize::try_from(count).ok());
        let start = unseen.and_then(|count| self.items.len().checked_sub(count));
        let mut changes = Vec::new();
        for item in self.items.range(start.unwrap_or(self.items.len())..) {
            let is_seen = caller.sees(match projects.entry(item.project) {
                Entry::Occupied(read) => read.into_mut(),
                Entry::Vacant(unread) => unread.insert(store.project(item.project)?),
            });
            let (card, state) = item.card.unzip();
            let record = match (card, &item.settled) {
                _ if !is_seen && item.removed_member.map(Caller::Person) != Some(caller) => {
                    continue;
                }
                (Some(card), Some(settled)) if caller == Caller::Person(settled.owner) => {
                    let stored = store.settled_actions(card, Some(settled.watch))?.pop();
                    stored.or_else(|| settled.record.as_deref().cloned())
                }
                (_, Some(_)) => continue,
                (_, None) => None,
            };
            changes.push(Change {
                kind: item.kind,
                card,
                state,
                record,
            });
        }
        Ok(Changes {
            cursor: self.end,
            missed: start.is_none(),
            changes,
        })
    }
}
