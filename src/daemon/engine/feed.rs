//! The latest changes, for those who show the board or pass them on as signals.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use serde_json::json;

use super::calls::{Reply, reply};
use super::{CallId, Engine, Output};
use crate::api::replies::{Change, ChangeKind, Changes};
use crate::model::access::Caller;
use crate::model::board::project::Project;
use crate::model::card::{Card, State};
use crate::model::ids::{CardId, ProjectId, Uid, WaitId};
use crate::model::refusal::Refusal;
use crate::store::StoreError;

/// A follower that is further behind than this is told to read everything again.
const KEPT: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Item {
    kind: ChangeKind,
    project: ProjectId,
    card: Option<(CardId, State)>,
    settled: Option<(WaitId, Uid)>,
    /// Told although they no longer see the project, or their board would go on showing it.
    leaver: Option<Uid>,
}

#[derive(Debug)]
pub struct Feed {
    items: VecDeque<Item>,
    /// The cursor after the last item.
    end: u64,
    followers: BTreeMap<CallId, (Caller, u64)>,
}

impl Feed {
    /// Cursors start from the time, so that an earlier daemon's is not taken for one of this one's.
    pub fn new(now: Timestamp) -> Self {
        Self {
            items: VecDeque::new(),
            end: now.as_microsecond().unsigned_abs(),
            followers: BTreeMap::new(),
        }
    }

    pub fn forget(&mut self, call: CallId) {
        self.followers.remove(&call);
    }
}

impl Engine {
    pub(super) fn announce(&mut self, card: &Card, kind: ChangeKind) {
        self.push_item(Item {
            kind,
            project: card.project,
            card: Some((card.id, card.state())),
            settled: None,
            leaver: None,
        });
    }

    pub(super) fn announce_settled(&mut self, card: &Card, watch: WaitId) {
        let (kind, settled) = (ChangeKind::ActionsSettled, Some((watch, card.owner)));
        self.push_item(Item {
            kind,
            project: card.project,
            card: Some((card.id, card.state())),
            settled,
            leaver: None,
        });
    }

    pub(super) fn announce_project(&mut self, project: ProjectId, leaver: Option<Uid>) {
        self.push_item(Item {
            kind: ChangeKind::Project,
            project,
            card: None,
            settled: None,
            leaver,
        });
    }

    fn push_item(&mut self, item: Item) {
        if self.pending.feed.last() != Some(&item) {
            self.pending.feed.push(item);
        }
    }

    pub(super) fn follow_changes(
        &mut self,
        call: CallId,
        caller: Caller,
        cursor: Option<u64>,
    ) -> Reply {
        let since = cursor.unwrap_or(self.feed.end);
        let changes = self.changes_since(caller, since, &mut BTreeMap::new())?;
        if cursor.is_none() || changes.missed || !changes.changes.is_empty() {
            return reply(changes);
        }
        self.feed.followers.insert(call, (caller, changes.cursor));
        Ok(None)
    }

    /// Only what is committed is told.
    pub(super) fn publish_feed(&mut self) {
        if self.pending.feed.is_empty() {
            return;
        }
        let feed = &mut self.feed;
        feed.end += self.pending.feed.len() as u64;
        feed.items.extend(self.pending.feed.drain(..));
        feed.items.drain(..feed.items.len().saturating_sub(KEPT));
        let mut projects = BTreeMap::new();
        for (call, (caller, cursor)) in std::mem::take(&mut feed.followers) {
            match self.changes_since(caller, cursor, &mut projects) {
                Ok(changes) if changes.changes.is_empty() && !changes.missed => {
                    self.feed.followers.insert(call, (caller, changes.cursor));
                }
                changes => {
                    let failed = |error: StoreError| Refusal::StorageFailed(error.to_string());
                    self.output(Output::Reply(
                        call,
                        changes.map(|changes| json!(changes)).map_err(failed),
                    ));
                }
            }
        }
    }

    /// `projects` keeps those that were read, so that many followers cost one read.
    fn changes_since(
        &self,
        caller: Caller,
        cursor: u64,
        projects: &mut BTreeMap<ProjectId, Project>,
    ) -> Result<Changes, StoreError> {
        let Feed { items, end, .. } = &self.feed;
        let unseen = end
            .checked_sub(cursor)
            .and_then(|count| usize::try_from(count).ok());
        let start = unseen.and_then(|count| items.len().checked_sub(count));
        let mut changes = Vec::new();
        for item in items.range(start.unwrap_or(items.len())..) {
            let is_seen = caller.sees(match projects.entry(item.project) {
                Entry::Occupied(read) => read.into_mut(),
                Entry::Vacant(unread) => unread.insert(self.store.project(item.project)?),
            });
            let (card, state) = item.card.unzip();
            let record = match (card, item.settled) {
                _ if !is_seen && item.leaver.map(Caller::Person) != Some(caller) => continue,
                (Some(card), Some((watch, owner))) if caller == Caller::Person(owner) => {
                    self.store.settled_actions(card, Some(watch))?.pop()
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
            cursor: *end,
            missed: start.is_none(),
            changes,
        })
    }
}
