//! What the three kinds of wait have in common.

pub mod card_watch;
pub mod command;
pub mod fair_queue;
pub mod run;
pub mod schedule;
pub mod source;
pub mod watched_card;

use std::time::Duration;

use super::board::project::Project;
use super::card::Card;
use super::ids::WaitId;
use super::refusal::Refusal;
use super::step::Step;
use super::time::{LONGEST, Moment, format_duration};
use source::watch_id;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaitKind {
    Monitor,
    Watch,
    Actions,
}

impl WaitKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Monitor => "monitor",
            Self::Watch => "card watch",
            Self::Actions => "Actions watch",
        }
    }

    pub fn ending_command(self, id: WaitId) -> String {
        match self {
            Self::Monitor => format!("stib monitor remove {id}"),
            Self::Watch => format!("stib monitor unwatch {id}"),
            Self::Actions => format!("stib actions stop {}", watch_id(id)),
        }
    }
}

/// When a wait that is to last `expires_ms` ends.
pub fn expiry(expires_ms: Option<u64>, step: &Step) -> Result<Option<Moment>, Refusal> {
    match expires_ms.map(Duration::from_millis) {
        Some(span) if span.is_zero() || span > LONGEST => Err(Refusal::Invalid(
            "--expires must be more than zero and at most ten years. Try --expires 2h".into(),
        )),
        span => Ok(span.map(|span| step.now.steady + span)),
    }
}

pub fn expiry_notice(expires_ms: Option<u64>) -> String {
    let span = format_duration(Duration::from_millis(expires_ms.unwrap_or(0)));
    format!("expired after {span}, and is no longer armed")
}

impl Card {
    pub fn waits(&self) -> impl Iterator<Item = (WaitId, WaitKind)> {
        (self
            .monitors
            .iter()
            .map(|monitor| (monitor.id, WaitKind::Monitor)))
        .chain(self.watches.iter().map(|watch| (watch.id, WaitKind::Watch)))
        .chain(
            self.actions
                .iter()
                .map(|watch| (watch.id, WaitKind::Actions)),
        )
    }

    /// Each wait in words, for the agent.
    pub fn armed(&self) -> Vec<String> {
        (self.monitors.iter().map(|monitor| monitor.summary()))
            .chain(self.watches.iter().map(|watch| watch.summary()))
            .chain(self.actions.iter().map(|watch| watch.summary()))
            .collect()
    }

    /// The refusal for an id that is no `wanted` wait of this card.
    pub fn no_such_wait(&self, id: WaitId, wanted: WaitKind) -> Refusal {
        match self.waits().find(|(other, _)| *other == id) {
            Some((_, actual)) => Refusal::WaitOfOtherKind { id, wanted, actual },
            None => Refusal::WaitNotFound(wanted, id),
        }
    }

    pub fn check_wakeable(&self, kind: WaitKind, project: &Project) -> Result<(), Refusal> {
        let passive = project.column(self.column).filter(|column| !column.active);
        let (place, remedy) = match (self.shelf, passive) {
            (Some(shelf), _) => (shelf.to_string(), format!("stib cards restore {}", self.id)),
            (None, Some(column)) if project.agent != Some(self.id) => (
                format!("in the passive column {}", column.name),
                format!("stib cards move {} COLUMN", self.id),
            ),
            _ if !project.members.contains(&self.owner) => (
                "owned by someone who has left the project".into(),
                "stib projects add-member USER".into(),
            ),
            _ => return Ok(()),
        };
        Err(Refusal::CardUnwakeable {
            kind,
            place,
            remedy,
        })
    }

    /// Deletes all waits and undelivered events for good.
    pub fn end_waits(&mut self, reason: &str, step: &mut Step) {
        self.monitors.clear();
        self.watches.clear();
        self.stop_actions(|_| true, reason, step);
        for wait in self.outbox.undelivered().into_keys() {
            self.outbox.drop_events_of(wait, reason, step);
        }
    }
}
