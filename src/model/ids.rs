//! Ids. Each kind has its own type, so that one kind cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::trimmed;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(CardId(i64));
id!(ProjectId(i64));
id!(
    /// A column, within its project.
    ColumnId(u32)
);
id!(
    /// A wait. All kinds share one sequence, and an id is never reused.
    WaitId(i64)
);
id!(FollowUpId(i64));
id!(WorkerId(u64));
id!(
    /// A Unix user.
    Uid(u32)
);

impl WaitId {
    /// Used for an event that belongs to no wait.
    pub const NONE: Self = Self(0);

    /// The form in which Actions watches show their ids, such as `actions-7`.
    pub fn as_actions_id(self) -> String {
        format!("actions-{self}")
    }

    /// Reads `7`, `#7` or `actions-7`.
    pub fn parse(typed: &str) -> Option<Self> {
        let text = trimmed(typed).trim_start_matches('#').to_lowercase();
        text.trim_start_matches("actions-").parse().ok().map(Self)
    }
}

impl Uid {
    pub const ROOT: Self = Self(0);
}

impl CardId {
    /// The form that stays unambiguous in prose, and that every verb accepts.
    pub fn tag(self) -> String {
        format!("#stib:{self}")
    }
}

/// Identifies a process. Pids are reused, but a pid with its start time is unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    pub start_ticks: u64,
}

/// The last id that was allocated, for each kind that is stored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Counters {
    pub project: i64,
    pub card: i64,
    pub wait: i64,
    pub follow_up: i64,
    pub notification: i64,
}

/// Allocates ids.
#[derive(Debug, Clone)]
pub struct Ids {
    pub stored: Counters,
    /// Starts at a random value instead of being stored, so that starting a runner writes nothing.
    pub last_worker: u64,
}

impl Ids {
    pub fn project(&mut self) -> ProjectId {
        ProjectId(next(&mut self.stored.project))
    }

    pub fn card(&mut self) -> CardId {
        CardId(next(&mut self.stored.card))
    }

    pub fn wait(&mut self) -> WaitId {
        WaitId(next(&mut self.stored.wait))
    }

    pub fn follow_up(&mut self) -> FollowUpId {
        FollowUpId(next(&mut self.stored.follow_up))
    }

    pub fn notification(&mut self) -> i64 {
        next(&mut self.stored.notification)
    }

    pub fn worker(&mut self) -> WorkerId {
        self.last_worker = self.last_worker.wrapping_add(1);
        WorkerId(self.last_worker)
    }
}

fn next(counter: &mut i64) -> i64 {
    *counter += 1;
    *counter
}
