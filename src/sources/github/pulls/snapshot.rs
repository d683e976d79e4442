//! A pull request as one poll saw it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::checks::Checks;
use super::trust::Rights;

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    pub url: String,
    pub state: PullState,
    /// When it was merged or closed.
    pub closed_at: Option<Timestamp>,
    pub is_draft: bool,
    pub base: String,
    /// The branch's tip, even while the pull request trails it.
    pub head: String,
    /// When the head was committed, by its committer's clock.
    pub committed_at: Option<Timestamp>,
    /// Who pushed the head, if GitHub knows.
    pub pusher: Option<Author>,
    /// The pull request still shows an older head, so its mergeability is unknown.
    pub is_trailing: bool,
    pub has_conflict: Option<bool>,
    pub merge_state: MergeState,
    pub review_decision: Option<ReviewDecision>,
    pub is_queued: bool,
    /// The last time that it left the merge queue.
    pub removal: Option<Removal>,
    pub checks: Checks,
    /// The required checks that have not reported on the head.
    pub missing_checks: BTreeSet<String>,
    /// The head's parent or the base has checks, so the head is likely to get some.
    pub has_checks_nearby: bool,
    /// Oldest first. Those that are not submitted yet are left out.
    pub remarks: Vec<Remark>,
    /// No thread, and no comment in one, is missing from `remarks`.
    pub has_all_threads: bool,
    pub rights: Rights,
    /// What could not be read whole, because GitHub refused it or there is too much of it.
    pub refused: BTreeSet<Part>,
    /// GitHub's clock.
    pub date: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum PullState {
    #[default]
    Open,
    Closed,
    Merged,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum MergeState {
    #[serde(alias = "HAS_HOOKS")]
    Clean,
    /// It can be merged, though a check has not passed.
    Unstable,
    Behind,
    Dirty,
    #[serde(alias = "DRAFT")]
    Blocked,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewDecision {
    Approved,
    ChangesRequested,
    #[serde(other)]
    ReviewRequired,
}

/// A part of the answer that a token can be refused. Checkpoints hold these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Branch,
    Checks,
    RequiredChecks,
    Mergeability,
    ReviewDecision,
    Feedback,
    MergeQueue,
}

#[derive(Debug, Clone)]
pub struct Removal {
    pub id: String,
    pub at: Timestamp,
    pub reason: String,
    /// The commit that the queue tested.
    pub commit: Option<String>,
}

impl Removal {
    pub fn is_for_failure(&self) -> bool {
        self.reason_has("fail")
    }

    /// Whether the reason leaves it open that the queue has merged the pull request.
    pub fn may_be_the_merge(&self) -> bool {
        self.reason.is_empty()
            || (self.reason_has("merge") && !self.reason_has("conflict") && !self.is_for_failure())
    }

    /// The reason is free text, such as `failed_checks`.
    fn reason_has(&self, word: &str) -> bool {
        self.reason.to_lowercase().contains(word)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Author {
    /// Empty for a deleted account. A bot's has no `[bot]`.
    pub login: String,
    pub is_bot: bool,
    /// The login that `gh` uses, which the agent and its person share.
    pub is_own: bool,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.login.as_str(), self.is_bot) {
            ("", _) => write!(f, "a deleted account"),
            (login, true) => write!(f, "{login}[bot]"),
            (login, false) => write!(f, "{login}"),
        }
    }
}

/// A comment in the conversation, a review, or a comment in a thread.
#[derive(Debug, Clone, Default, Hash)]
pub struct Remark {
    pub id: String,
    pub url: String,
    pub author: Author,
    /// Who edited it last, if that was somebody else.
    pub editor: Option<Author>,
    /// As GitHub gave it, and so not yet safe to show.
    pub body: String,
    pub published: Timestamp,
    pub edited: Option<Timestamp>,
    /// It, or its review, is hidden, or its thread is resolved.
    pub is_hidden: bool,
    pub place: Place,
}

#[derive(Debug, Clone, Default, Hash)]
pub enum Place {
    #[default]
    Conversation,
    Review(Verdict),
    Thread {
        review: Option<String>,
        thread: Thread,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Approved,
    ChangesRequested,
    Dismissed,
    Pending,
    #[serde(other)]
    Commented,
}

#[derive(Debug, Clone, Default, Hash)]
pub struct Thread {
    pub id: String,
    /// The number of its first comment, to which REST addresses a reply.
    pub first_comment: Option<String>,
    pub path: String,
    /// The original line, if the thread is outdated.
    pub line: Option<u64>,
    pub is_outdated: bool,
}

impl Remark {
    pub fn writers(&self) -> impl Iterator<Item = &Author> {
        [&self.author].into_iter().chain(&self.editor)
    }

    /// The id that a review and its inline comments share. Any other comment has its own.
    pub fn group(&self) -> &str {
        match &self.place {
            Place::Thread {
                review: Some(review),
                ..
            } => review,
            Place::Conversation | Place::Review(_) | Place::Thread { .. } => &self.id,
        }
    }

    pub fn thread(&self) -> Option<&Thread> {
        match &self.place {
            Place::Thread { thread, .. } => Some(thread),
            Place::Conversation | Place::Review(_) => None,
        }
    }

    /// Whether it is in a thread that another comment has opened. Its address ends with its own number.
    pub fn is_reply(&self) -> bool {
        let first = self
            .thread()
            .and_then(|thread| thread.first_comment.as_ref());
        first.is_some_and(|number| !self.url.ends_with(number))
    }

    pub fn verdict(&self) -> Option<Verdict> {
        match self.place {
            Place::Review(verdict) => Some(verdict),
            Place::Conversation | Place::Thread { .. } => None,
        }
    }

    pub fn has_verdict(&self) -> bool {
        matches!(
            self.verdict(),
            Some(Verdict::Approved | Verdict::ChangesRequested)
        )
    }

    /// Whether it has neither text nor a verdict, as the review that GitHub makes for each reply.
    pub fn is_empty(&self) -> bool {
        self.body.trim().is_empty() && !self.has_verdict()
    }
}

impl Snapshot {
    /// Whether no review is outstanding.
    pub fn is_reviewed(&self) -> bool {
        !self.refused.contains(&Part::ReviewDecision)
            && matches!(self.review_decision, None | Some(ReviewDecision::Approved))
    }

    /// Whether the merge queue has thrown out this very head for its checks, after which GitHub goes on
    /// calling it clean. A removal does not name its head, so a head that was committed or first checked
    /// later is taken for a newer one.
    pub fn has_failed_in_queue(&self) -> bool {
        let starts = self.checks.list.iter().filter_map(|check| check.started);
        let head_since = starts.min().max(self.committed_at);
        !self.is_queued
            && self
                .removal
                .as_ref()
                .is_some_and(|removal| removal.is_for_failure() && head_since < Some(removal.at))
    }

    /// The first and the last comment of each unresolved thread, or its only one. The thread with the
    /// latest comment comes last.
    pub fn open_threads(&self) -> Vec<Vec<&Remark>> {
        let mut threads: BTreeMap<&str, Vec<&Remark>> = BTreeMap::new();
        for remark in self.remarks.iter().filter(|remark| !remark.is_hidden) {
            if let Some(thread) = remark.thread() {
                let ends = threads.entry(&thread.id).or_default();
                ends.truncate(1);
                ends.push(remark);
            }
        }
        let mut threads = Vec::from_iter(threads.into_values());
        threads.sort_by_key(|ends| ends.last().map(|last| last.published));
        threads
    }

    /// Each reviewer's latest verdict unless it is dismissed, and their latest other review with a text.
    /// Oldest first, but with the verdicts after the rest.
    pub fn standing_reviews(&self) -> Vec<&Remark> {
        let (mut commenters, mut deciders) = (BTreeSet::new(), BTreeSet::new());
        let mut is_latest = |review: &&Remark| match review.verdict() {
            None => false,
            Some(Verdict::Commented) => {
                !review.is_empty() && commenters.insert(review.author.to_string())
            }
            Some(verdict) => {
                deciders.insert(review.author.to_string()) && verdict != Verdict::Dismissed
            }
        };
        let mut latest: Vec<&Remark> = self
            .remarks
            .iter()
            .rev()
            .filter(|review| is_latest(review) && !review.is_hidden)
            .collect();
        latest.reverse();
        latest.sort_by_key(|review| review.has_verdict());
        latest
    }
}
