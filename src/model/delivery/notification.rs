//! Whom a run belongs to, and what they are told of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::environment::Environment;
use crate::model::ids::{CardId, ProjectId, Uid};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// Their agent delegated the work, and will hear of its end itself.
    Answers,
    Everything,
}

/// The people to whom a run, a wait or an event belongs. For automation there are none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Audience(pub BTreeMap<Uid, Interest>);

impl Audience {
    pub fn of(person: Uid) -> Self {
        Self([(person, Interest::Everything)].into())
    }

    /// The audience of what this run's agent hands on to another card.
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

    /// The people who want a notification of this `occasion`.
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
    /// A wait cannot see what it waits for, and Stib keeps trying.
    WaitFailing,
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
        }
    }
}

/// What a person is told. A webhook gets exactly this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// The same each time that it is tried again.
    pub id: i64,
    pub at: Timestamp,
    pub kind: NotificationKind,
    pub card: CardId,
    #[serde(rename = "ref")]
    pub reference: String,
    pub title: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Desktop,
    Ntfy,
    Webhook,
}

/// How far a notification has come.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub reached: BTreeSet<Channel>,
    /// Why it has to be tried again, if it has.
    pub failure: Option<String>,
}

/// A notification that has not yet reached all of its person's channels.
#[derive(Debug, Clone)]
pub struct Outgoing {
    pub notification: Notification,
    pub project: ProjectId,
    /// Where the person's settings and session bus are.
    pub environment: Environment,
    pub receipt: Receipt,
}
