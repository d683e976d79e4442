//! Card watches: which targets they accept, and when they fire.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::watched_card::Sighting;
use super::{WaitKind, expiry, expiry_notice};
use crate::model::board::project::Project;
use crate::model::card::{Card, State, Until};
use crate::model::delivery::notification::Audience;
use crate::model::delivery::outbox::{EventKind, Source};
use crate::model::ids::{CardId, WaitId};
use crate::model::limits::WatchLimits;
use crate::model::refusal::Refusal;
use crate::model::step::Step;
use crate::model::text::label;
use crate::model::time::Moment;

/// A watch as its caller asks for it, beside the target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct WatchSpec {
    pub until: Until,
    pub description: Option<String>,
    pub expires_ms: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub id: WaitId,
    pub target: CardId,
    pub until: Until,
    pub description: String,
    pub created_at: Timestamp,
    pub expires: Option<Moment>,
    expires_ms: Option<u64>,
    audience: Audience,
    /// What was so of the target already, and so is no news.
    known_turns_ended: u64,
    known_requests: u64,
    has_been_active: bool,
    news: Option<News>,
}

/// An event that is ready, unless a hand-off takes it back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct News {
    since: Moment,
    is_final: bool,
    text: String,
}

impl Watch {
    fn source(&self) -> Source {
        Source {
            wait: self.id,
            name: format!("watch {} \"{}\"", self.id, self.description),
            audience: self.audience.clone(),
        }
    }

    pub fn summary(&self) -> String {
        let (source, target, until) = (self.source().name, self.target.tag(), self.until);
        let ending = WaitKind::Watch.ending_command(self.id);
        format!("{source}, until card {target} is {until} (to end it: {ending})")
    }

    pub fn is_due_soon(&self) -> bool {
        self.news.is_some()
    }

    pub fn fires_at(&self, limits: &WatchLimits) -> Option<Moment> {
        let news = self.news.as_ref()?;
        Some(if news.is_final {
            news.since
        } else {
            news.since + limits.handoff_grace
        })
    }

    pub fn due(&self, limits: &WatchLimits) -> Option<Moment> {
        self.fires_at(limits).or(self.expires)
    }

    pub fn clamp(&mut self, now: Moment) {
        if let Some(news) = &mut self.news {
            news.since = news.since.min(now);
        }
    }

    /// Takes in how the target looks now.
    pub fn observe(&mut self, target: &Sighting, now: Moment) {
        self.has_been_active |= target.passive_column.is_none();
        let since = self.news.as_ref().map_or(now, |news| news.since);
        let news = |words: String, is_final| {
            Some(News {
                since,
                is_final,
                text: target.describe(&words),
            })
        };
        let is_running = target.state == State::Running;
        if let Some(words) = self.final_news(target) {
            self.news = news(words, true);
        } else if target.is_handed_on || target.state.waits_for_stib() {
            self.known_turns_ended = target.turns_ended;
            // What was queued behind a follow-up, or deferred one, has not restarted the card.
            self.news.take_if(|_| target.is_handed_on && !is_running);
        } else if target.has_reached(self.until) {
            self.news = news(format!("{}: {}", verb(self.until), target.outcome()), false);
        } else if self.until == Until::Stopped
            && is_running
            && self.news.is_none()
            && target.turns_ended > self.known_turns_ended
        {
            // It resumed by itself too quickly to be seen stopped.
            self.news = news(format!("stopped: {}", target.outcome()), false);
        }
    }

    /// What fires the watch at once.
    fn final_news(&self, target: &Sighting) -> Option<String> {
        let is_set_aside =
            self.has_been_active && (self.until == Until::Stopped || target.background.is_empty());
        if let Some(gone) = &target.gone {
            Some(format!("was {gone}"))
        } else if target.state.needs_person() && target.requests_made > self.known_requests {
            Some(format!("needs a person: {}", target.state))
        } else if target.is_parked {
            Some(format!("is parked: {}", target.outcome()))
        } else if target.is_out_of_wakes {
            Some(format!("is out of wakes: {}", target.outcome()))
        } else {
            let column = target.passive_column.as_ref().filter(|_| is_set_aside)?;
            Some(format!(
                "is now in the passive column {column}: {}",
                target.state
            ))
        }
    }
}

fn verb(until: Until) -> &'static str {
    match until {
        Until::Stopped => "stopped",
        Until::Settled => "settled",
        Until::Done => "is done",
    }
}

/// Refuses a target of which the watch would have nothing new to tell.
fn check_target(target: &Sighting, until: Until) -> Result<(), Refusal> {
    let state = target.state;
    let is_at_work = state == State::Running || state.waits_for_stib() || target.is_handed_on;
    let advice = match until {
        _ if target.gone.is_some() => "It is off the board",
        _ if is_at_work && !state.needs_person() => return Ok(()),
        Until::Done if !target.has_reached(until) => return Ok(()),
        _ if state.needs_person() => "To hear when it has gone on and finished, use --until done",
        Until::Settled if !target.has_reached(until) => return Ok(()),
        _ if !target.has_reached(Until::Settled) => {
            "Its background work goes on: to wait for that, use --until settled"
        }
        _ if !target.has_reached(Until::Done) => {
            "It has waits of its own: to wait for those, use --until done"
        }
        _ => "Nothing more is to come",
    };
    Err(Refusal::WatchTargetNotRunning {
        card: target.card,
        state,
        advice,
    })
}

impl Card {
    /// `is_circular` says that `done` watches lead from the target back to this card.
    pub fn add_watch(
        &mut self,
        (target, is_circular): (&Sighting, bool),
        (spec, audience): (WatchSpec, Audience),
        project: &Project,
        step: &mut Step,
    ) -> Result<Watch, Refusal> {
        if target.card == self.id {
            return Err(Refusal::WatchSelf);
        }
        self.check_wakeable(WaitKind::Watch, project)?;
        if let Some(armed) = self
            .watches
            .iter()
            .find(|watch| watch.target == target.card)
        {
            return Err(Refusal::WatchAlreadyArmed(armed.id, armed.until));
        }
        check_target(target, spec.until)?;
        if self.watches.len() >= step.limits.watches.per_card {
            return Err(Refusal::WatchLimit(step.limits.watches.per_card));
        }
        if is_circular && spec.until == Until::Done {
            return Err(Refusal::WatchCycle(target.card));
        }
        let mut watch = Watch {
            description: label("description", spec.description.as_deref(), &target.title)?,
            expires: expiry(spec.expires_ms, step)?,
            id: step.ids.wait(),
            target: target.card,
            until: spec.until,
            created_at: step.now.wall,
            expires_ms: spec.expires_ms,
            audience,
            known_turns_ended: target.turns_ended,
            known_requests: target.requests_made,
            has_been_active: false,
            news: None,
        };
        watch.observe(target, step.now.steady);
        self.watches.push(watch.clone());
        Ok(watch)
    }

    pub fn remove_watch(&mut self, id: WaitId) -> Result<(), Refusal> {
        let index = self.watches.iter().position(|watch| watch.id == id);
        self.watches
            .remove(index.ok_or_else(|| self.no_such_wait(id, WaitKind::Watch))?);
        Ok(())
    }

    pub fn observe(&mut self, target: &Sighting, step: &Step) {
        let now = step.now.steady;
        for watch in self
            .watches
            .iter_mut()
            .filter(|watch| watch.target == target.card)
        {
            watch.observe(target, now);
        }
    }

    /// Turns each watch whose time has come into its one event.
    pub fn attend_watches(&mut self, step: &mut Step) {
        let (now, limits) = (step.now.steady, step.limits);
        let is_over = |watch: &mut Watch| watch.due(&limits.watches).is_some_and(|due| due <= now);
        for watch in self.watches.extract_if(.., is_over) {
            let source = watch.source();
            self.progress.wakes.woken_by = Some(watch.target);
            let (since, text) = match watch.news {
                Some(news) => (news.since, news.text),
                None => (now, expiry_notice(watch.expires_ms)),
            };
            // The grace for a hand-off is part of the time in which events are collected.
            self.outbox
                .collect_until
                .get_or_insert(since + limits.delivery.window);
            self.outbox.push(&source, EventKind::Notice, text, step);
        }
    }
}
