//! Notifications to people, and the audience that receives them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::buttons::Asked;
use crate::model::environment::Environment;
use crate::model::ids::{CardId, ProcessId, ProjectId, Uid, WorkerId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Only requests for an answer: the person's agent delegated the work, and handles its result.
    Answers,
    Everything,
}

/// The people to notify about a turn, a wait or an event. Empty for automation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Audience(pub BTreeMap<Uid, Interest>);

impl Audience {
    pub fn of(person: Uid) -> Self {
        Self([(person, Interest::Everything)].into())
    }

    /// The audience for work that the agent delegates to another card.
    pub fn delegated(&self) -> Self {
        Self(
            self.0
                .keys()
                .map(|person| (*person, Interest::Answers))
                .collect(),
        )
    }

    pub fn join(mut self, other: &Self) -> Self {
        for (person, interest) in &other.0 {
            let joined = self.0.entry(*person).or_insert(*interest);
            *joined = (*joined).max(*interest);
        }
        self
    }

    /// The people who want a notification of this `kind`.
    pub fn interested_in(&self, kind: NotificationKind) -> BTreeSet<Uid> {
        let least = match kind {
            NotificationKind::NeedsAnswer => Interest::Answers,
            _ => Interest::Everything,
        };
        let interested = self.0.iter().filter(|(_, interest)| **interest >= least);
        interested.map(|(person, _)| *person).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Success,
    Error,
    NeedsAnswer,
    Parked,
    OutOfWakes,
    /// A column's prompt was not run, since the card's owner has not accepted it.
    NeedsAcceptance,
    /// The model's provider cannot be used, and Stib keeps trying.
    Outage,
    /// A wait cannot check its condition, and Stib keeps trying.
    WaitFailing,
    /// A wait has seen something that is for a person, such as a stranger's comment.
    WaitNotice,
}

impl NotificationKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Success => "finished",
            Self::Error => "failed",
            Self::NeedsAnswer => "needs an answer",
            Self::Parked => "is parked",
            Self::OutOfWakes => "is out of wakes",
            Self::NeedsAcceptance => "needs your consent",
            Self::Outage => "cannot use its model",
            Self::WaitFailing => "has a wait that is failing",
            Self::WaitNotice => "has news for you",
        }
    }
}

/// A notification to a person. A webhook receives exactly this JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// Stays the same across retries.
    pub id: i64,
    pub at: Timestamp,
    pub kind: NotificationKind,
    pub card: CardId,
    #[serde(rename = "ref")]
    pub reference: String,
    pub title: String,
    pub text: String,
    /// Whether the card was done when this was queued.
    #[serde(default)]
    pub done: bool,
}

/// How the desktop and the phone show a notification. None of this goes to a webhook.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Appearance {
    /// What is said of the card in place of the kind's own words, such as `is waiting for CI`.
    pub standing: Option<String>,
    pub is_quiet: bool,
    /// Set while the notification's request is open, and a listener waits for a press.
    pub asked: Option<Asked>,
}

impl Appearance {
    pub fn words(&self, notification: &Notification) -> &str {
        let standing = self.standing.as_deref();
        standing.unwrap_or(notification.kind.words())
    }
}

/// Which of a person's channels a notification is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    WebhookOnly,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Desktop,
    Ntfy,
    Webhook,
}

/// The progress of a notification's delivery.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub reached: BTreeSet<Channel>,
    /// The error that makes a retry necessary, if any.
    pub failure: Option<String>,
}

/// How the next daemon knows a listener again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListenerIdentity {
    pub worker: WorkerId,
    pub boot: String,
    pub process: ProcessId,
}

/// A notification that has not yet reached all of its person's channels, or whose request is open.
#[derive(Debug, Clone)]
pub struct Outgoing {
    pub notification: Notification,
    pub project: ProjectId,
    /// The variables that locate the person's settings and session bus.
    pub environment: Environment,
    pub receipt: Receipt,
    pub appearance: Appearance,
    pub listener: Option<ListenerIdentity>,
}
