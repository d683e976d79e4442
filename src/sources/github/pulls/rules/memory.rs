//! What a watch remembers from one poll to the next. This is its checkpoint, and so a stored format:
//! a new field needs a default. Every part has a bound, and the whole fits in a checkpoint.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::digest::short_digest;
use crate::model::time::Moment;
use crate::sources::github::pulls::snapshot::{Part, Remark};

/// How many remarks are remembered one by one.
pub const MAX_REMARKS: usize = 3000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub head: Head,
    pub previous_head: String,
    /// An earlier head had checks, so a head with none is likely to get some.
    pub has_had_checks: bool,
    pub is_conflict_told: bool,
    /// Since when a removal from the merge queue has waited to turn out to be the merge.
    pub removal_since: Since,
    pub seen: Seen,
    /// Since when a review has been known only in part.
    pub partial_review_since: Since,
    /// How many `feedback` events in a row have come from bots or from the login itself.
    pub streak: usize,
    /// Such feedback is held back, until a person's next message.
    pub is_holding: bool,
    pub messages_from_people: u64,
    /// When the person was last told of each stranger.
    pub strangers: BTreeMap<Key, Moment>,
    pub refusals_told: BTreeSet<Part>,
}

/// What is remembered of the current head alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    /// Empty before the first poll.
    pub sha: String,
    /// The identity and the result of each failure that has been told, oldest first.
    pub failures_told: VecDeque<(Key, Key)>,
    pub missing_told: BTreeSet<Key>,
    pub told: BTreeSet<Once>,
    pub failing_since: Since,
    pub checks_over_since: Since,
    pub ready_since: Since,
}

/// What is told once for each head.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Once {
    Pushed,
    Behind,
    Ready,
    /// The status at arming said so, on one poll. That counts as told only if the next poll agrees.
    ReadyAtArming,
    AwaitsApproval,
}

/// A digest of 48 bits, which stands for an id or a text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(String);

impl Key {
    pub fn of(text: &str) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(&short_digest(text.as_bytes()).to_be_bytes()[..6]))
    }
}

/// The time of the poll that first saw a condition, while that holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Since(Option<Moment>);

impl Since {
    /// Notes whether the condition `holds`, and if so returns for how long it has.
    pub fn note(&mut self, holds: bool, now: Moment) -> Option<Duration> {
        // The clock may have been set back while no watcher ran.
        self.0 = holds.then(|| self.0.map_or(now, |since| since.min(now)));
        self.0.map(|since| now - since)
    }

    pub fn is_set(self) -> bool {
        self.0.is_some()
    }
}

/// What has become of a remark.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Told,
    /// Its text is to ride along with the next event.
    Aside,
    /// Its text is withheld, for its author's rights.
    Stranger,
    /// It has been told, and a later edit is withheld for its editor's rights.
    #[serde(rename = "edit")]
    WithheldEdit,
    /// Its text is withheld until its author's rights can be read.
    Unverified,
    /// Its text is withheld until a person's next message.
    Held,
}

impl Standing {
    pub fn is_untrusted(self) -> bool {
        matches!(self, Self::Stranger | Self::WithheldEdit | Self::Unverified)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredEntry", into = "StoredEntry")]
pub struct Entry {
    pub body: Key,
    /// When it was published or last edited, in GitHub's Unix seconds.
    second: i64,
    pub standing: Standing,
    /// The agent has been given the address of this withheld remark.
    pub is_mentioned: bool,
}

/// An entry with no field names, which would double a checkpoint's size.
type StoredEntry = (Key, i64, Standing, u8);

impl From<StoredEntry> for Entry {
    fn from((body, second, standing, mentioned): StoredEntry) -> Self {
        Self {
            body,
            second,
            standing,
            is_mentioned: mentioned != 0,
        }
    }
}

impl From<Entry> for StoredEntry {
    fn from(entry: Entry) -> Self {
        (
            entry.body,
            entry.second,
            entry.standing,
            entry.is_mentioned.into(),
        )
    }
}

/// The remarks, and the removals from the merge queue, that have been dealt with. Each is known by its
/// id and its text, since a newest time would miss what GitHub shows late.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    entries: BTreeMap<Key, Entry>,
    /// What has no entry and is no later than this Unix second is old. Its entry was dropped for room,
    /// or it could not be read when the watch began.
    old_through: i64,
}

impl Seen {
    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.entries.get(&Key::of(id))
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Entry> {
        self.entries.get_mut(&Key::of(id))
    }

    pub fn is_old(&self, time: Timestamp) -> bool {
        time.as_second() <= self.old_through
    }

    pub fn set_old_through(&mut self, time: Timestamp) {
        self.old_through = time.as_second();
    }

    pub fn mark(&mut self, remark: &Remark, standing: Standing) {
        self.insert(
            &remark.id,
            &remark.body,
            remark
                .edited
                .unwrap_or(remark.published)
                .max(remark.published),
            standing,
        );
    }

    pub fn insert(&mut self, id: &str, body: &str, time: Timestamp, standing: Standing) {
        let entry = Entry {
            body: Key::of(body),
            second: time.as_second(),
            standing,
            is_mentioned: self.get(id).is_some_and(|entry| entry.is_mentioned),
        };
        self.entries.insert(Key::of(id), entry);
    }

    /// Drops the oldest entries, if there are too many.
    pub fn trim(&mut self) {
        let Some(excess) = self.entries.len().checked_sub(MAX_REMARKS + 1) else {
            return;
        };
        let mut seconds: Vec<i64> = self.entries.values().map(|entry| entry.second).collect();
        let newest_dropped = *seconds.select_nth_unstable(excess).1;
        self.entries
            .retain(|_, entry| entry.second > newest_dropped);
        self.old_through = self.old_through.max(newest_dropped);
    }
}
