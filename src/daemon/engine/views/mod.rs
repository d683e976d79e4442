//! Cards and projects as the public interface shows them.

pub mod by_kind;
pub mod waits;

use super::names::Names;
use super::waits::job_workers::JobWorkers;
use crate::api::replies::{
    BackgroundView, CardView, ColumnView, FollowUpView, Held, ProjectView, Queued, WakesView, Why,
};
use crate::model::agent::Cause;
use crate::model::board::columns::Column;
use crate::model::board::project::Project;
use crate::model::card::progress::message::PauseKind;
use crate::model::card::turns::Hold;
use crate::model::card::{Card, Outcome, Parked, State};
use crate::model::ids::Uid;
use crate::model::limits::Limits;
use crate::model::time::{DAY, HOUR, Now};
use crate::model::wait::schedule::Schedule;
use crate::store::{Store, StoreError};

/// The read-only state from which views are built.
pub struct Views<'a> {
    pub store: &'a Store,
    pub limits: &'a Limits,
    pub names: &'a Names,
    pub schedule: &'a Schedule,
    pub jobs: &'a JobWorkers,
    pub now: Now,
    pub is_disk_full: bool,
}

impl Views<'_> {
    pub fn card(&self, card: &Card, project: &Project) -> CardView {
        let (progress, state) = (&card.progress, card.state());
        CardView {
            id: card.id,
            reference: project.card_reference(card.number),
            title: card.title.clone(),
            project: project.key.clone(),
            column: project
                .column(card.column)
                .map(|column| column.name.clone())
                .unwrap_or_default(),
            owner: self.names.of(card.owner),
            agent: card.setup.agent.name.clone(),
            directory: card.setup.directory.clone(),
            created_at: card.created_at,
            state,
            cause: card.cause(),
            settled: card.is_settled(),
            done: card.is_done(),
            parked: progress.parked,
            background: BackgroundView {
                tasks: progress.background.tasks.len(),
                subagents: progress.background.subagents,
                wakeup_at: progress.background.wakeup_at,
                resume_expected: progress.background.resume_expected,
            },
            request: progress.request.clone(),
            error: match &progress.outcome {
                Outcome::Error(reason) if state == State::Error => Some(reason.clone()),
                _ => None,
            },
            last_reply: progress.last_reply.clone(),
            conversation: progress.conversation.clone(),
            live: progress.host.is_some(),
            waits: card.waits.len(),
            queued_events: card.outbox.total().events,
            queued_messages: progress.messages.len(),
            shelf: card.shelf,
            resumes_at: progress.pause.map(|pause| self.now.wall_at(pause.until)),
            lead: card.lead,
            project_agent: project.agent == Some(card.id),
            shared_with: card
                .shared_with
                .iter()
                .map(|person| self.names.of(*person))
                .collect(),
            allow_monitors: card.setup.allow_monitors,
            can_delegate: card.setup.can_delegate,
            terminal: progress.terminal.is_some(),
            worktree: card.setup.worktree.clone(),
            attached_worktrees: card.setup.worktrees.clone(),
            waiting_for: card.waits.waiting_for(),
            ended_at: progress.ended_at,
            branch: (card.setup.worktree.as_ref()).map(|worktree| worktree.branch.clone()),
            base: card.setup.base.clone(),
            usage: progress.usage,
            delegated_usage: progress.delegated_usage,
            limits: card.setup.limits,
            always_allowed: card.progress.carried_over.shown_rules(),
        }
    }

    pub fn project(&self, project: &Project, viewer: Uid) -> ProjectView {
        let column = |column: &Column| ColumnView {
            name: column.name.clone(),
            active: column.active,
            prompt: column.prompt.clone(),
            accepted: column.prompt.is_none() || column.accepted_by.contains(&viewer),
            hand_off: column.hand_off,
        };
        ProjectView {
            key: project.key.clone(),
            path: project.path.clone(),
            earlier_path: Some(project.path_for(viewer).into()).filter(|own| *own != project.path),
            creator: self.names.of(project.creator),
            members: project
                .members
                .iter()
                .map(|member| self.names.of(*member))
                .collect(),
            columns: project.columns.iter().map(column).collect(),
            agent: project.agent,
        }
    }

    pub fn why(&self, card: &Card, project: &Project) -> Result<Why, StoreError> {
        let (now, delivery, wakes) = (self.now.steady, &self.limits.delivery, &card.progress.wakes);
        let queued = card
            .outbox
            .undelivered()
            .into_iter()
            .map(|(wait, tally)| Queued {
                wait,
                events: tally.events,
                bytes: tally.bytes,
            });
        Ok(Why {
            card: self.card(card, project),
            armed: self.waits_by_kind(card)?,
            queued: queued.collect(),
            follow_up: card
                .outbox
                .follow_up
                .as_ref()
                .map(|follow_up| FollowUpView {
                    id: follow_up.id,
                    events: follow_up.events(),
                    failures: follow_up.failures,
                }),
            held: card
                .hold(now, self.limits)
                .map(|hold| self.held(card, hold)),
            wakes: WakesView {
                last_hour: wakes.within(HOUR, now),
                last_day: wakes.within(DAY, now),
                per_hour: delivery.wakes_per_hour,
                per_day: delivery.wakes_per_day,
            },
            history: self.store.history(card.id)?,
        })
    }

    fn held(&self, card: &Card, hold: Hold) -> Held {
        let id = card.id;
        let again = format!("`stib send {id} TEXT` starts it again");
        let (reason, message) = match hold {
            Hold::Parked(Parked::Stopped) => ("parked", format!("the card was stopped; {again}")),
            Hold::Parked(Parked::Failures) => (
                "parked",
                format!("the card is parked, as its follow-up kept failing; {again}"),
            ),
            Hold::Parked(Parked::Limit) => {
                let passed = card.passed_limit().unwrap_or_else(|| {
                    let lead = card.lead.unwrap_or(id);
                    format!("its lead is past a limit, which `stib why {lead}` shows")
                });
                ("parked", format!("the card is parked: {passed}"))
            }
            Hold::Running => (
                "running",
                "the agent is in a turn; events go when it ends".into(),
            ),
            Hold::NeedsPerson => (
                "needs_person",
                format!("the agent waits for a person; `stib cards get {id}` shows what for"),
            ),
            Hold::Paused(pause) => match pause.kind {
                PauseKind::StartTime => ("deferred", "its start is set for later".into()),
                PauseKind::Quota => {
                    let cause = match &card.progress.outage {
                        Some(outage) => format!("{} ({})", outage.cause.words(), outage.reason),
                        None => Cause::Quota.words().into(),
                    };
                    ("quota", format!("{cause}; {again} sooner"))
                }
                PauseKind::FreshSession if card.progress.is_conversation_missing => (
                    "fresh_session",
                    "its conversation is missing; it goes on in a fresh session unless that is back".into(),
                ),
                PauseKind::FreshSession => {
                    ("fresh_session", "it goes on in a fresh session".into())
                }
            },
            Hold::Collecting(_) => ("collecting", "more events are being collected".into()),
            Hold::Retrying(_) => (
                "retrying",
                "the follow-up's turn failed, and it will be sent again".into(),
            ),
            Hold::OutOfWakes(until) => (
                "out_of_wakes",
                match card.lead_out_of_wakes(until) {
                    Some(lead) => format!(
                        "its lead and the lead's cards have been woken too often; \
                         `stib send {lead} TEXT` lets them go on at once"
                    ),
                    None => format!("the card has been woken too often; {again} at once"),
                },
            ),
            Hold::NoSlot if self.is_disk_full => (
                "disk_full",
                "the daemon's disk is nearly full; free some space".into(),
            ),
            Hold::NoSlot => (
                "no_place",
                "too many agents are at work; it starts when one stops".into(),
            ),
        };
        Held {
            reason: reason.into(),
            message,
            until: hold.until().map(|until| self.now.wall_at(until)),
        }
    }
}
