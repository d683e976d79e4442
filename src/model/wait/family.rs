//! The families of waits. The kinds in a family share a limit for each card, the verb that ends
//! them, and their error codes.

use crate::model::ids::WaitId;
use crate::model::limits::Limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Monitor,
    CardWatch,
    Actions,
    /// Every kind that `stib when` arms.
    When,
    Job,
    PullRequest,
}

impl Family {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::CardWatch => "card watch",
            Self::Actions => "Actions watch",
            Self::When => "wait",
            Self::Job => "job",
            Self::PullRequest => "pull request watch",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Monitor => "monitors",
            Self::CardWatch => "card watches",
            Self::Actions => "Actions watches",
            Self::When => "`when` waits",
            Self::Job => "jobs",
            Self::PullRequest => "pull request watches",
        }
    }

    pub fn ending_verb(self) -> &'static str {
        match self {
            Self::Monitor => "stib monitor remove",
            Self::CardWatch => "stib monitor unwatch",
            Self::Actions => "stib actions stop",
            Self::When | Self::Job | Self::PullRequest => "stib cancel",
        }
    }

    pub fn ending_command(self, id: WaitId) -> String {
        match self {
            Self::Actions => format!("{} {}", self.ending_verb(), id.as_actions_id()),
            Self::Monitor | Self::CardWatch | Self::When | Self::Job | Self::PullRequest => {
                format!("{} {id}", self.ending_verb())
            }
        }
    }

    pub fn listing_command(self) -> &'static str {
        match self {
            Self::Monitor | Self::CardWatch => "stib monitor list",
            Self::Actions => "stib actions status",
            Self::When | Self::Job | Self::PullRequest => "stib waits",
        }
    }

    /// How many waits of this family one card may have.
    pub fn limit(self, limits: &Limits) -> usize {
        match self {
            Self::Monitor => limits.monitors.per_card,
            Self::CardWatch => limits.watches.per_card,
            Self::Actions => limits.watches.actions_per_card,
            Self::When => limits.watches.when_per_card,
            Self::Job => limits.jobs.per_card,
            Self::PullRequest => limits.watches.pull_requests_per_card,
        }
    }
}
