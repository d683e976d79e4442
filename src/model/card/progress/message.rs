//! A queued message, and a pause that holds a card's messages back.

use jiff::Timestamp;

use crate::model::agent::Origin;
use crate::model::delivery::notification::Audience;
use crate::model::refusal::Refusal;
use crate::model::time::{LONGEST, Moment, Now};

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    pub text: String,
    pub origin: Origin,
    pub audience: Audience,
}

impl Message {
    pub fn new(text: String, origin: Origin, audience: Audience) -> Self {
        Self {
            text,
            origin,
            audience,
        }
    }
}

/// Why Stib itself holds a card back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PauseKind {
    StartTime,
    /// A spent quota, or an outage of the provider.
    Quota,
    FreshSession,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pause {
    pub kind: PauseKind,
    pub until: Moment,
}

impl Pause {
    /// A pause that ends at `time`, or at once if `time` has passed.
    pub fn start_at(time: Timestamp, now: Now) -> Result<Self, Refusal> {
        let until = now.steady_at(time);
        if until - now.steady > LONGEST {
            return Err(Refusal::Invalid(
                "--at is more than ten years ahead. Give an earlier time".into(),
            ));
        }
        Ok(Self {
            kind: PauseKind::StartTime,
            until: until.max(now.steady),
        })
    }
}
