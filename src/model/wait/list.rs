//! A card's waits, and the rules common to all kinds: ending, expiry, back-pressure and health.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::card_watch::CardWatch;
use super::event::Emit;
use super::family::Family;
use super::source::{Finished, Update};
use super::watched_card::WatchedCard;
use super::{Trigger, Wait, WaitEnd};
use crate::model::delivery::event::EventKind;
use crate::model::delivery::outbox::Outbox;
use crate::model::ids::{CardId, WaitId};
use crate::model::limits::{Limits, MonitorLimits};
use crate::model::refusal::Refusal;
use crate::model::step::{Effect, Step};
use crate::model::time::{Moment, format_duration};

/// Oldest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Waits(Vec<Wait>);

impl std::ops::Deref for Waits {
    type Target = [Wait];

    fn deref(&self) -> &[Wait] {
        &self.0
    }
}

impl Waits {
    pub fn get(&self, id: WaitId) -> Option<&Wait> {
        self.iter().find(|wait| wait.id == id)
    }

    pub fn get_mut(&mut self, id: WaitId) -> Option<&mut Wait> {
        self.0.iter_mut().find(|wait| wait.id == id)
    }

    pub fn push(&mut self, wait: Wait) {
        self.0.push(wait);
    }

    pub fn of_family(&self, family: Family) -> impl Iterator<Item = &Wait> {
        self.iter()
            .filter(move |wait| wait.trigger.family() == family)
    }

    /// The oldest wait that `wait` repeats.
    pub fn original_of(&self, wait: &Wait) -> Option<WaitId> {
        let same = self
            .iter()
            .find(|other| other.id != wait.id && other.is_same_as(wait));
        same.map(|other| other.id)
    }

    /// The oldest other wait, with any options, that runs the command of the job `wait` in its
    /// directory, or that watches the same pull request.
    pub fn same_subject_as(&self, wait: &Wait) -> Option<WaitId> {
        let plan = &wait.source()?.plan;
        let is_same = |other: &&Wait| {
            other.id != wait.id
                && other
                    .source()
                    .is_some_and(|other| other.plan.group == plan.group)
        };
        let found = self
            .of_family(plan.family)
            .find(is_same)
            .map(|other| other.id);
        found.filter(|_| matches!(plan.family, Family::Job | Family::PullRequest))
    }

    /// The wait with this id, if it is of the `wanted` family.
    pub fn expect(&self, id: WaitId, wanted: Family) -> Result<&Wait, Refusal> {
        let wait = self.get(id).ok_or(Refusal::WaitNotFound(wanted, id))?;
        match wait.trigger.family() {
            actual if actual == wanted => Ok(wait),
            actual => Err(Refusal::WaitOfOtherKind { id, wanted, actual }),
        }
    }

    pub fn summaries(&self) -> Vec<String> {
        self.iter().map(Wait::summary).collect()
    }

    pub fn due(&self, limits: &Limits) -> Option<Moment> {
        self.iter().filter_map(|wait| wait.due(limits)).min()
    }

    /// Takes a wait off the list. Every way to end a wait comes through here.
    pub fn end(&mut self, id: WaitId, end: WaitEnd, step: &mut Step) {
        let ended = self.0.extract_if(.., |wait| wait.id == id).next();
        step.effects
            .extend(ended.map(|wait| Effect::WaitEnded(Box::new(wait), end)));
    }

    /// The waits that keep their card from being done, which are all but servers.
    pub fn unfinished(&self) -> impl Iterator<Item = &Wait> {
        self.iter().filter(|wait| !wait.is_server())
    }

    /// Ends a wait whose last event has just been queued.
    pub fn finish(&mut self, id: WaitId, end: WaitEnd, outbox: &mut Outbox, step: &mut Step) {
        self.stop_collecting_after(id, outbox, step);
        self.end(id, end, step);
    }

    /// Lets the events go at once if this is a job or a `when`, and no other wait is expected to add any.
    fn stop_collecting_after(&self, id: WaitId, outbox: &mut Outbox, step: &Step) {
        let family = self.get(id).map(|wait| wait.trigger.family());
        if matches!(family, Some(Family::When | Family::Job))
            && self.unfinished().all(|wait| wait.id == id)
        {
            outbox.collect_until = outbox.collect_until.map(|at| at.min(step.now.steady));
        }
    }

    /// Ends a wait without waking the agent, and returns how many of its events were dropped. A
    /// wait that has already ended may still have events to drop.
    pub fn cancel(
        &mut self,
        id: WaitId,
        reason: &str,
        outbox: &mut Outbox,
        step: &mut Step,
    ) -> usize {
        self.end(id, WaitEnd::Cancelled(reason.into()), step);
        outbox.drop_events_of(id, reason, step)
    }

    /// Applies the events, the health and the end that a watcher reports.
    pub fn apply_update(&mut self, update: Update, outbox: &mut Outbox, step: &mut Step) {
        let Some(wait) = self.get_mut(update.wait) else {
            return;
        };
        wait.set_trouble(update.status.trouble.clone(), step.now);
        let end = update.finished.clone().map(|finished| match finished {
            Finished::Happened(record) => WaitEnd::Fired(record),
            Finished::Impossible => WaitEnd::Cancelled(update.text()),
        });
        for (kind, text) in update.events {
            outbox.push(&wait.sender(), kind, text, step);
        }
        if let Trigger::Source(source) = &mut wait.trigger
            && source.plan.family == Family::Job
            && update.status.is_server
            && !source.is_server
        {
            source.is_server = true;
            self.stop_collecting_after(update.wait, outbox, step);
        }
        if let Some(end) = end {
            self.finish(update.wait, end, outbox, step);
        }
    }

    /// Passes the state of `target` to the waits for it.
    pub fn observe(&mut self, target: &WatchedCard, now: Moment) {
        self.0.iter_mut().for_each(|wait| wait.observe(target, now));
    }

    /// Offers a card that this one has just started to its groups.
    pub fn add_delegated(&mut self, target: &WatchedCard) {
        for wait in &mut self.0 {
            if let Trigger::Cards(group) = &mut wait.trigger {
                group.add_delegated(target);
            }
        }
    }

    /// Queues `emit` for each wait for its name that is not paused, and returns how many those are.
    pub fn hear(&mut self, emit: &Emit, outbox: &mut Outbox, step: &mut Step) -> usize {
        let listeners = self.iter().filter_map(|wait| {
            let event = wait.event()?;
            (event.name == emit.name && !wait.paused).then(|| (wait.sender(), event.once))
        });
        let listeners: Vec<_> = listeners.collect();
        for (sender, once) in &listeners {
            outbox.push(sender, EventKind::Notice, emit.event(), step);
            if *once {
                self.finish(sender.wait, WaitEnd::Fired(Value::Null), outbox, step);
            }
        }
        listeners.len()
    }

    /// Shortens the deadlines that are too far ahead after the clock was set back.
    pub fn clamp_timers(&mut self, now: Moment) {
        self.card_watches().for_each(|watch| watch.clamp(now));
        for failing in self.0.iter_mut().filter_map(|wait| wait.failing.as_mut()) {
            failing.started = failing.started.min(now);
        }
    }

    fn card_watches(&mut self) -> impl Iterator<Item = &mut CardWatch> {
        self.0
            .iter_mut()
            .filter_map(|wait| match &mut wait.trigger {
                Trigger::Card(watch) => Some(watch),
                Trigger::Command(_)
                | Trigger::Cards(_)
                | Trigger::Timer(_)
                | Trigger::Event(_)
                | Trigger::Source(_) => None,
            })
    }

    /// Fires or expires the waits whose time has come. Returns the target of the last card watch
    /// among them. `tz` is the card's `TZ`.
    pub fn fire_due(
        &mut self,
        tz: Option<&str>,
        outbox: &mut Outbox,
        step: &mut Step,
    ) -> Option<CardId> {
        let (mut ended, mut target) = (Vec::new(), None);
        for wait in &mut self.0 {
            if let Some(end) = fire_if_due(wait, tz, outbox, step) {
                target = wait.card_watch().map(|watch| watch.target).or(target);
                ended.push((wait.id, end));
            }
        }
        for (id, end) in ended {
            self.finish(id, end, outbox, step);
        }
        target
    }

    /// Pauses the waits that have too much undelivered, and resumes those that have drained.
    pub fn apply_back_pressure(&mut self, outbox: &Outbox, limits: &MonitorLimits) {
        let undelivered = outbox.undelivered();
        for wait in &mut self.0 {
            wait.paused = undelivered.get(&wait.id).is_some_and(|backlog| {
                wait.paused
                    || backlog.events >= limits.backlog_events
                    || backlog.bytes >= limits.backlog_bytes
            });
        }
    }

    /// Takes the notices about failing waits that are due to the card's owner. One outage often
    /// hits several waits of a kind, so only the first of those makes a notice.
    pub fn take_failure_notices(&mut self, step: &Step) -> Vec<String> {
        let is_reported = |wait: &&Wait| {
            wait.failing
                .as_ref()
                .is_some_and(|failing| failing.is_reported)
        };
        let mut reported: BTreeSet<String> = self
            .iter()
            .filter(is_reported)
            .map(|wait| wait.trigger.kind().into())
            .collect();
        let mut notices = Vec::new();
        for wait in &mut self.0 {
            if let Some(failing) = &mut wait.failing
                && failing.take_notice(&step.limits.delivery, step.now.steady)
                && reported.insert(wait.trigger.kind().into())
            {
                let trouble = failing.trouble.text.clone();
                notices.push(format!("{} is failing; {trouble}", wait.name()));
            }
        }
        notices
    }
}

/// Queues the events that are due from `wait`, and returns its end if that has come.
fn fire_if_due(
    wait: &mut Wait,
    tz: Option<&str>,
    outbox: &mut Outbox,
    step: &mut Step,
) -> Option<WaitEnd> {
    let now = step.now;
    let expired = wait
        .daemons_expiry()
        .filter(|expiry| expiry.at <= now.steady);
    let (event, is_last) = match &mut wait.trigger {
        Trigger::Card(watch) => match (&watch.news, watch.fires_at(&step.limits.watches)) {
            (Some(news), Some(at)) if at <= now.steady => {
                // The grace for a hand-off is part of the time in which events are collected.
                outbox
                    .collect_until
                    .get_or_insert(news.since + step.limits.delivery.window);
                (Some(news.text.clone()), true)
            }
            // An event that is only waiting for its grace period takes priority over the expiry.
            (Some(_), _) => return None,
            (None, _) => (None, false),
        },
        Trigger::Timer(timer) if timer.is_ahead_of_clock(now) => {
            (None, !timer.advance(&(step.time_zones)(tz), now))
        }
        Trigger::Timer(timer)
            if timer.next.steady_time(now) <= expired.map_or(now.steady, |expiry| expiry.at) =>
        {
            let zone = (step.time_zones)(tz);
            // One event stands for all the times of a cron line that pass before it is sent.
            let event = (!outbox.has_unsent(wait.id)).then(|| timer.event(&zone, now));
            (event, !timer.advance(&zone, now))
        }
        Trigger::Command(_)
        | Trigger::Cards(_)
        | Trigger::Timer(_)
        | Trigger::Event(_)
        | Trigger::Source(_) => (None, false),
    };
    if let Some(text) = event {
        outbox.push(&wait.sender(), EventKind::Notice, text, step);
    }
    if is_last {
        return Some(WaitEnd::Fired(Value::Null));
    }
    let reason = format!(
        "expired after {}",
        format_duration(Duration::from_millis(expired?.after_ms))
    );
    let text = format!("{reason}, and is no longer armed");
    outbox.push(&wait.sender(), EventKind::Notice, text, step);
    Some(WaitEnd::Cancelled(reason))
}
