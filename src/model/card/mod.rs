//! A card: one agent conversation, with its waits and all that is queued for it.

pub mod background;
pub mod folders;
pub mod groups;
pub mod host;
pub mod leftovers;
pub mod messages;
pub mod outage;
pub mod progress;
pub mod reference;
pub mod setup;
pub mod spending;
pub mod state;
pub mod terminal;
pub mod turn_end;
pub mod turns;
pub mod waits;

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::agent::RequestKind;
use super::delivery::notification::{Appearance, NotificationKind, Reach};
use super::delivery::outbox::Outbox;
use super::ids::{CardId, ColumnId, ProjectId, Uid};
use super::step::{Effect, Step};
use super::wait::Wait;
use super::wait::list::Waits;
use super::wait::waiting_for::waiting_words;
use progress::Progress;
use progress::message::PauseKind;

pub use setup::{Base, Setup, Substitutes, Worktree};
pub use state::{Outcome, Parked, Shelf, State, Until};

#[derive(Debug, Clone, PartialEq)]
pub struct Card {
    pub id: CardId,
    pub project: ProjectId,
    pub number: i64,
    pub column: ColumnId,
    pub owner: Uid,
    pub title: String,
    pub created_at: Timestamp,
    pub shelf: Option<Shelf>,
    /// The people, other than the owner, who may change the card.
    pub shared_with: BTreeSet<Uid>,
    /// The card whose agent started this one.
    pub lead: Option<CardId>,
    /// The first message, kept here until the card enters an active column.
    pub draft: Option<String>,
    pub setup: Setup,
    pub progress: Progress,
    pub outbox: Outbox,
    /// Stored in rows of their own, since they are looked up by id and by what they wait for.
    pub waits: Waits,
}

impl Card {
    pub fn state(&self) -> State {
        let progress = &self.progress;
        let asked = progress.request.as_ref().map(|request| request.kind);
        if let Some(kind) = asked.or(progress.reported.waiting) {
            return match kind {
                RequestKind::Plan => State::WaitingPlan,
                RequestKind::Approval | RequestKind::Question => State::WaitingInput,
            };
        }
        if progress.turn.is_some() || progress.host.as_ref().is_some_and(|host| host.busy) {
            return State::Running;
        }
        match progress.pause.map(|pause| pause.kind) {
            Some(PauseKind::Quota) => return State::WaitingQuota,
            Some(PauseKind::FreshSession) => return State::WaitingFreshSession,
            Some(PauseKind::StartTime) => return State::Deferred,
            None if progress.deferred_since.is_some() => return State::Deferred,
            None => {}
        }
        match progress.outcome {
            Outcome::Idle => State::Idle,
            Outcome::Success => State::Success,
            Outcome::Error(_) => State::Error,
        }
    }

    /// Whether the card has a host that has not been dismissed.
    pub fn has_active_host(&self) -> bool {
        let host = self.progress.host.as_ref();
        host.is_some_and(|host| !host.leaving)
    }

    pub fn is_settled(&self) -> bool {
        self.state().is_stopped() && self.progress.background.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.is_settled() && self.waits.unfinished().next().is_none() && !self.has_queued()
    }

    pub fn has_reached(&self, until: Until) -> bool {
        match until {
            Until::Stopped => self.state().is_stopped(),
            Until::Settled => self.is_settled(),
            Until::Done => self.is_done(),
        }
    }

    /// Whether a starting daemon has work to resume for this card, apart from running monitors.
    pub fn needs_resume(&self) -> bool {
        let progress = &self.progress;
        progress.host.is_some()
            || progress.turn.is_some()
            || progress.terminal.is_some()
            || self.has_queued()
            || self.waits.iter().any(Wait::needs_resume)
    }

    /// Whether the card counts against the limits on concurrently working agents.
    pub fn holds_slot(&self) -> bool {
        let state = self.state();
        state == State::Running || (!state.needs_person() && !self.progress.background.is_empty())
    }

    /// Notifies the audience of the current turn.
    pub fn notify(&self, kind: NotificationKind, text: String, step: &mut Step) {
        let people = self.progress.audience.interested_in(kind);
        // A person who typed the turn in their own terminal sees its result there.
        let progress = &self.progress;
        let is_typed = progress.is_typed_turn && progress.turn.is_none();
        let reach = match is_typed && progress.terminal.is_some() {
            true => Reach::WebhookOnly,
            false => Reach::Everywhere,
        };
        step.effects.push(Effect::Notify(people, kind, text, reach));
    }

    /// How to tell of a turn that has succeeded. It has no sound if the card goes on by itself, since
    /// another notification will follow.
    pub fn appearance_of_success(&self) -> Appearance {
        let (standing, is_quiet) = match waiting_words(&self.waits.waiting_for()) {
            _ if self.is_done() => return Appearance::default(),
            _ if self.progress.parked.is_some() => ("parked".into(), false),
            Some(words) if self.is_settled() && !self.has_queued() => {
                (words, self.waits.await_work_under_way())
            }
            _ => ("still at work".into(), true),
        };
        Appearance {
            standing: Some(format!("is {standing}")),
            is_quiet,
            asked: None,
        }
    }

    /// Transcribes a problem, and notifies the owner even if automation started the turn.
    pub fn alert(&self, kind: NotificationKind, text: String, step: &mut Step) {
        step.note(text.clone());
        step.effects.push(Effect::Notify(
            [self.owner].into(),
            kind,
            text,
            Reach::Everywhere,
        ));
    }
}
