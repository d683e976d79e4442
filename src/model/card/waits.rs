//! Arming a card's waits, and ending them all when the card can no longer be woken.

use std::collections::BTreeSet;
use std::path::Path;

use super::Card;
use super::state::Until;
use crate::model::board::project::{Project, is_within};
use crate::model::delivery::notification::{Audience, NotificationKind};
use crate::model::ids::WaitId;
use crate::model::label::label;
use crate::model::limits::{LABEL_CHARS, Limits};
use crate::model::refusal::Refusal;
use crate::model::step::Step;
use crate::model::text::shorten;
use crate::model::time::Moment;
use crate::model::wait::card_watch::check_target;
use crate::model::wait::event::Emit;
use crate::model::wait::family::Family;
use crate::model::wait::source::{Plan, SourceWait, Update};
use crate::model::wait::watched_card::WatchedCard;
use crate::model::wait::{Expiry, Trigger, Wait};

/// A wait that a caller asks for, with its options already read.
pub struct NewWait {
    pub trigger: Trigger,
    pub description: Option<String>,
    pub expires_ms: Option<u64>,
    pub audience: Audience,
    /// The cards that it waits for, each with whether `done` waits lead from it back to this card.
    pub watched: Vec<(WatchedCard, bool)>,
    /// Arm the wait even if the card already has the same one.
    pub may_repeat: bool,
    /// End the job that runs the same command first.
    pub replaces: bool,
    pub is_by_own_agent: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Arming {
    New(Wait),
    /// The card has the same wait already.
    Existing(Wait),
    /// Nothing was armed, because the condition is already true. The text says since when.
    AlreadyTrue(Wait, String),
}

impl Arming {
    pub fn into_wait(self) -> Wait {
        let (Self::New(wait) | Self::Existing(wait) | Self::AlreadyTrue(wait, _)) = self;
        wait
    }
}

impl Card {
    pub fn arm(
        &mut self,
        new: NewWait,
        project: &Project,
        step: &mut Step,
    ) -> Result<Arming, Refusal> {
        let (now, family) = (step.now, new.trigger.family());
        self.check_wakeable(family, project)?;
        let default = match (&new.trigger, &new.watched[..]) {
            (Trigger::Command(monitor), _) => label("command", None, &monitor.options.command)?,
            (Trigger::Cards(group), _) if group.is_delegated => "the cards that you started".into(),
            (_, [(target, _)]) => label("title", None, &target.title)?,
            (
                Trigger::Source(SourceWait {
                    plan:
                        Plan {
                            description: Some(text),
                            ..
                        },
                    ..
                }),
                _,
            ) => label("command", None, text)?,
            (trigger, _) => shorten(&trigger.condition(), LABEL_CHARS),
        };
        let given = label("description", new.description.as_deref(), "")?;
        let mut wait = Wait {
            id: WaitId::NONE,
            description: if given.is_empty() { default } else { given },
            armed_at: now.wall,
            expiry: (new.expires_ms.map(|span| Expiry::new(span, now.steady))).transpose()?,
            audience: new.audience,
            paused: false,
            failing: None,
            trigger: new.trigger,
        };
        while let Some(old) = self
            .waits
            .same_subject_as(&wait)
            .filter(|_| new.replaces && family == Family::Job)
        {
            self.waits
                .cancel(old, "the job was restarted", &mut self.outbox, step);
        }
        let original = self.waits.original_of(&wait).filter(|_| !new.may_repeat);
        if let Some(existing) = original.and_then(|id| self.waits.get(id)).cloned() {
            self.note_armed(&existing, new.is_by_own_agent);
            return Ok(Arming::Existing(existing));
        }
        let already_true = self.check_trigger(&wait, &new.watched, project, step)?;
        wait.id = step.ids.wait();
        if let Some(text) = already_true {
            self.remember_told(&wait);
            return Ok(Arming::AlreadyTrue(wait, text));
        }
        let limit = family.limit(step.limits);
        if self.waits.of_family(family).count() >= limit {
            return Err(Refusal::WaitLimit(family, limit));
        }
        self.note_armed(&wait, new.is_by_own_agent);
        self.waits.push(wait.clone());
        Ok(Arming::New(wait))
    }

    /// Refuses a trigger that does not suit this card. Returns its event if it is already true.
    fn check_trigger(
        &self,
        wait: &Wait,
        watched: &[(WatchedCard, bool)],
        project: &Project,
        step: &Step,
    ) -> Result<Option<String>, Refusal> {
        if let Some(directory) = wait.command_directory()
            && !is_within(directory, &self.roots(project))
        {
            return Err(self.outside_refusal(directory, project));
        }
        match &wait.trigger {
            Trigger::Cards(group) => self.check_group(group, watched),
            Trigger::Card(watch) => {
                let on_target = self.waits.iter().find_map(|wait| {
                    let armed = wait.card_watch()?;
                    (armed.target == watch.target).then_some((wait.id, armed))
                });
                match (on_target, watched.first()) {
                    _ if watch.target == self.id => Err(Refusal::WatchSelf),
                    (Some((id, armed)), _) => Err(Refusal::WatchAlreadyArmed(id, armed.until)),
                    (None, Some((target, is_circular))) => {
                        check_target(target, watch.until)?;
                        match *is_circular && watch.until == Until::Done {
                            true => Err(Refusal::WatchCycle(watch.target)),
                            false => Ok(None),
                        }
                    }
                    (None, None) => Ok(None),
                }
            }
            Trigger::Timer(timer) => {
                let has_passed = timer.next.steady_time(step.now) <= step.now.steady;
                Ok(has_passed.then(|| timer.event(&(step.time_zones)(self.tz()), step.now)))
            }
            Trigger::Command(_) | Trigger::Event(_) | Trigger::Source(_) => Ok(None),
        }
    }

    /// The refusal of a command whose directory is not one of this card's.
    pub fn outside_refusal(&self, directory: &Path, project: &Project) -> Refusal {
        Refusal::CwdOutsideCard {
            directory: directory.into(),
            home: project.path_for(self.owner).into(),
        }
    }

    /// Records a wait that may depend on processes that end with the agent's turn.
    fn note_armed(&mut self, wait: &Wait, is_by_own_agent: bool) {
        if let Some(host) = &mut self.progress.host
            && is_by_own_agent
            && wait.trigger.may_await_local_work()
        {
            host.armed_waits
                .retain(|id| *id != wait.id && self.waits.get(*id).is_some());
            host.armed_waits.push(wait.id);
        }
    }

    /// The `TZ` variable that the card was started with, which sets its time zone.
    pub fn tz(&self) -> Option<&str> {
        self.setup.environment.get("TZ").map(String::as_str)
    }

    /// Refuses if no event could start this card. The family chooses the refusal's code.
    pub fn check_wakeable(&self, family: Family, project: &Project) -> Result<(), Refusal> {
        let passive = project.passive_column(self.column);
        let (situation, remedy) = match (self.shelf, passive) {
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
            family,
            situation,
            remedy,
        })
    }

    /// Applies a watcher's update, and passes its notices on to the owner.
    pub fn apply_update(&mut self, update: Update, step: &mut Step) {
        if let Some(wait) = self.waits.get(update.wait) {
            for notice in &update.notices {
                let text = format!("{} wait {}: {notice}", wait.trigger.kind(), wait.id);
                self.alert(NotificationKind::WaitNotice, text, step);
            }
        }
        self.waits.apply_update(update, &mut self.outbox, step);
    }

    /// Fires and expires the waits that are due, applies back-pressure, and reports failing waits.
    pub fn advance_waits(&mut self, step: &mut Step) {
        self.fire_groups(step);
        let tz = self.tz().map(String::from);
        if let Some(target) = self.waits.fire_due(tz.as_deref(), &mut self.outbox, step) {
            self.progress.wakes.woken_by = Some(target);
        }
        self.waits
            .apply_back_pressure(&self.outbox, &step.limits.monitors);
        // The agent cannot fix a failing wait, so only the owner is notified.
        for notice in self.waits.take_failure_notices(step) {
            self.alert(NotificationKind::WaitFailing, notice, step);
        }
    }

    /// Whether this card's waits hear `emit`. Its text reaches the agent, so its sender must be one who
    /// could write to the card anyway.
    pub fn hears(&self, emit: &Emit) -> bool {
        emit.agent != Some(self.id)
            && (emit.person == self.owner || self.shared_with.contains(&emit.person))
    }

    /// The waits that are armed, and those that have ended and left undelivered events.
    pub fn cancellable_waits(&self) -> BTreeSet<WaitId> {
        let with_events = self
            .outbox
            .undelivered()
            .into_keys()
            .filter(|id| *id != WaitId::NONE);
        self.waits
            .iter()
            .map(|wait| wait.id)
            .chain(with_events)
            .collect()
    }

    /// Deletes all waits and undelivered events for good.
    pub fn end_waits(&mut self, reason: &str, step: &mut Step) {
        for id in self.cancellable_waits() {
            self.waits.cancel(id, reason, &mut self.outbox, step);
        }
        self.outbox.drop_events_of(WaitId::NONE, reason, step);
    }

    /// The card's state as card watches see it.
    pub fn as_watched(&self, project: &Project, now: Moment, limits: &Limits) -> WatchedCard {
        let progress = &self.progress;
        let passive = project.passive_column(self.column);
        WatchedCard {
            card: self.id,
            owner: self.owner,
            title: self.title.clone(),
            branch: (self.setup.worktree.as_ref()).map(|worktree| worktree.branch.clone()),
            state: self.state(),
            ended_at: progress.ended_at,
            gone: self.shelf.map(|shelf| shelf.to_string()),
            passive_column: passive.map(|column| column.name.clone()),
            is_parked: progress.parked.is_some(),
            is_out_of_wakes: self.out_of_wakes(now, limits).is_some(),
            is_handed_on: !progress.messages.is_empty(),
            turns_ended: progress.turns_ended,
            requests_made: progress.requests_made,
            background: progress.background.clone(),
            waits: self.waits.unfinished().count(),
            queued_events: self.outbox.total().events,
            outcome: progress.outcome.clone(),
            request: progress
                .request
                .as_ref()
                .map(|request| request.text.clone()),
            last_reply: progress.last_reply.clone(),
        }
    }
}
