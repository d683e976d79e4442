//! A wait: something that a card is to be woken for.
//!
//! [`Wait`] has all that the kinds share. What differs is in its [`Trigger`], which is matched with no
//! catch-all arm, so that the compiler finds each place that a new trigger has to be handled in.

pub mod card_group;
pub mod card_watch;
pub mod command;
pub mod event;
pub mod exit;
pub mod fair_queue;
pub mod family;
pub mod health;
pub mod list;
pub mod run;
pub mod schedule;
pub mod source;
pub mod timer;
pub mod waiting_for;
pub mod watched_card;

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::delivery::event::Sender;
use super::delivery::notification::Audience;
use super::ids::WaitId;
use super::limits::Limits;
use super::refusal::Refusal;
use super::time::{LONGEST, Moment, Now, format_duration};
use card_group::CardGroup;
use card_watch::CardWatch;
use command::Monitor;
use event::EventWait;
use family::Family;
use health::{Failing, Trouble};
use source::SourceWait;
use timer::{Next, Timer};
use watched_card::WatchedCard;

#[derive(Debug, Clone, PartialEq)]
pub struct Wait {
    pub id: WaitId,
    pub description: String,
    pub armed_at: Timestamp,
    pub expiry: Option<Expiry>,
    /// The people who are notified of the turns that this wait starts.
    pub audience: Audience,
    /// Too many of the wait's events are undelivered, so it makes no more until they are delivered.
    pub paused: bool,
    pub failing: Option<Failing>,
    pub trigger: Trigger,
}

/// The condition that produces a wait's events.
#[derive(Debug, Clone, PartialEq)]
pub enum Trigger {
    Command(Monitor),
    Card(CardWatch),
    Cards(CardGroup),
    Timer(Timer),
    Event(EventWait),
    Source(SourceWait),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Expiry {
    pub at: Moment,
    pub after_ms: u64,
}

/// How a wait ended.
#[derive(Debug, Clone, PartialEq)]
pub enum WaitEnd {
    /// The wait fired. The value is a source's record of the result, or null.
    Fired(Value),
    /// The wait expired or was cancelled, for this reason.
    Cancelled(String),
}

/// The kinds that the daemon serves by itself, by their public names. All others are sources.
pub const MONITOR_KIND: &str = "monitor";
pub const CARD_KIND: &str = "card";
pub const TIME_KIND: &str = "time";
pub const EVENT_KIND: &str = "event";

impl Expiry {
    pub fn new(after_ms: u64, now: Moment) -> Result<Self, Refusal> {
        match Duration::from_millis(after_ms) {
            span if span.is_zero() || span > LONGEST => Err(Refusal::Invalid(
                "--expires must be more than zero and at most ten years. Try --expires 2h".into(),
            )),
            span => Ok(Self {
                at: now + span,
                after_ms,
            }),
        }
    }
}

impl Trigger {
    pub fn kind(&self) -> &str {
        match self {
            Self::Command(_) => MONITOR_KIND,
            Self::Card(_) | Self::Cards(_) => CARD_KIND,
            Self::Event(_) => EVENT_KIND,
            Self::Timer(_) => TIME_KIND,
            Self::Source(source) => &source.kind,
        }
    }

    pub fn family(&self) -> Family {
        match self {
            Self::Command(_) => Family::Monitor,
            Self::Card(_) => Family::CardWatch,
            Self::Cards(_) | Self::Timer(_) | Self::Event(_) => Family::When,
            Self::Source(source) => source.plan.family,
        }
    }

    /// The condition, in a few words.
    pub fn condition(&self) -> String {
        match self {
            Self::Command(monitor) => {
                format!("every {}", format_duration(monitor.options.interval()))
            }
            Self::Card(watch) => format!("until card {} is {}", watch.target.tag(), watch.until),
            Self::Cards(group) => group.condition(),
            Self::Timer(timer) => timer.condition.clone(),
            Self::Event(event) => event.condition(),
            Self::Source(source) if source.is_server => "when it ends".into(),
            Self::Source(source) => source.plan.condition.clone(),
        }
    }

    /// Whether the two wait for the same thing.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match self {
            Self::Command(own) => matches!(other, Self::Command(other) if own.is_same_as(other)),
            Self::Card(own) => {
                matches!(other, Self::Card(other) if (own.target, own.until) == (other.target, other.until))
            }
            Self::Cards(own) => matches!(other, Self::Cards(other) if own.is_same_as(other)),
            Self::Timer(own) => matches!(other, Self::Timer(other) if own.is_same_as(other)),
            Self::Event(own) => matches!(other, Self::Event(other) if own == other),
            Self::Source(own) => {
                matches!(other, Self::Source(other) if (&own.kind, &own.plan.key) == (&other.kind, &other.plan.key))
            }
        }
    }

    /// Whether the wait could depend on a local process, such as one that the agent started.
    pub fn may_await_local_work(&self) -> bool {
        match self {
            Self::Command(_) | Self::Event(_) => true,
            Self::Card(_) | Self::Cards(_) | Self::Timer(_) => false,
            Self::Source(source) => source.plan.family == Family::When,
        }
    }
}

impl Wait {
    pub fn monitor(&self) -> Option<&Monitor> {
        let Trigger::Command(monitor) = &self.trigger else {
            return None;
        };
        Some(monitor)
    }

    pub fn card_watch(&self) -> Option<&CardWatch> {
        let Trigger::Card(watch) = &self.trigger else {
            return None;
        };
        Some(watch)
    }

    pub fn card_group(&self) -> Option<&CardGroup> {
        let Trigger::Cards(group) = &self.trigger else {
            return None;
        };
        Some(group)
    }

    pub fn event(&self) -> Option<&EventWait> {
        let Trigger::Event(event) = &self.trigger else {
            return None;
        };
        Some(event)
    }

    pub fn job(&self) -> Option<&SourceWait> {
        self.source()
            .filter(|source| source.plan.family == Family::Job)
    }

    /// Where a monitor's or a job's command runs.
    pub fn command_directory(&self) -> Option<&PathBuf> {
        let of_monitor = self.monitor().map(|monitor| &monitor.directory);
        of_monitor.or(self.job().map(|job| &job.directory))
    }

    pub fn is_server(&self) -> bool {
        self.source().is_some_and(|source| source.is_server)
    }

    /// The expiry that the daemon enforces. A job's is its timeout, which its worker enforces, so that
    /// it holds while no daemon runs and the event has the job's last lines.
    pub fn daemons_expiry(&self) -> Option<Expiry> {
        self.expiry.filter(|_| self.job().is_none())
    }

    pub fn source(&self) -> Option<&SourceWait> {
        let Trigger::Source(source) = &self.trigger else {
            return None;
        };
        Some(source)
    }

    /// Such as `monitor 7 "the build"`.
    pub fn name(&self) -> String {
        let (id, description) = (self.id, &self.description);
        match self.trigger.family() {
            Family::Monitor => format!("monitor {id} \"{description}\""),
            Family::CardWatch => format!("watch {id} \"{description}\""),
            Family::Actions => format!("Actions watch {} \"{description}\"", id.as_actions_id()),
            Family::Job => format!("job {id} \"{description}\""),
            Family::When | Family::PullRequest => {
                format!("{} wait {id} \"{description}\"", self.trigger.kind())
            }
        }
    }

    pub fn sender(&self) -> Sender {
        Sender {
            wait: self.id,
            name: self.name(),
            audience: self.audience.clone(),
        }
    }

    /// The wait's line in the list that tells an agent what is still armed.
    pub fn summary(&self) -> String {
        let condition = if self.is_server() {
            "a server".into()
        } else {
            self.trigger.condition()
        };
        let condition = Some(condition).filter(|words| *words != self.description);
        let paused = self
            .paused
            .then(|| "paused until its events are delivered".into());
        let parts: Vec<String> = [Some(self.name()), condition, paused]
            .into_iter()
            .flatten()
            .collect();
        let ending = self.trigger.family().ending_command(self.id);
        format!("{} (to end it: {ending})", parts.join(", "))
    }

    /// Whether arming `other` beside this wait would only repeat it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let span = |wait: &Self| wait.expiry.map(|expiry| expiry.after_ms);
        self.trigger.is_same_as(&other.trigger) && span(self) == span(other)
    }

    /// Takes in the state of a card that the wait may be for.
    pub fn observe(&mut self, target: &WatchedCard, now: Moment) {
        match &mut self.trigger {
            Trigger::Card(watch) if watch.target == target.card => watch.observe(target, now),
            Trigger::Cards(group) => group.observe(target),
            Trigger::Command(_)
            | Trigger::Card(_)
            | Trigger::Timer(_)
            | Trigger::Event(_)
            | Trigger::Source(_) => {}
        }
    }

    /// Records why the wait cannot check its condition. `None` means that it can.
    pub fn set_trouble(&mut self, trouble: Option<Trouble>, now: Now) {
        self.failing = trouble.map(|trouble| Failing::after(self.failing.take(), trouble, now));
    }

    /// The next deadline on the steady clock. [`Self::clock_time`] has the one on the wall clock.
    pub fn due(&self, limits: &Limits) -> Option<Moment> {
        let expiry = self.daemons_expiry().map(|expiry| expiry.at);
        let own = match &self.trigger {
            Trigger::Card(watch) => watch.fires_at(&limits.watches).or(expiry),
            Trigger::Timer(Timer {
                next: Next::Span { at },
                ..
            }) => expiry.into_iter().chain([*at]).min(),
            Trigger::Command(_)
            | Trigger::Cards(_)
            | Trigger::Timer(_)
            | Trigger::Event(_)
            | Trigger::Source(_) => expiry,
        };
        let notice =
            (self.failing.as_ref()).and_then(|failing| failing.notice_due(&limits.delivery));
        own.into_iter().chain(notice).min()
    }

    /// The time on the wall clock at which the wait fires, if it has one.
    pub fn clock_time(&self) -> Option<Timestamp> {
        match &self.trigger {
            Trigger::Timer(timer) => match timer.next {
                Next::Span { .. } => None,
                Next::Once { at } | Next::Cron { at, .. } => Some(at),
            },
            Trigger::Command(_)
            | Trigger::Card(_)
            | Trigger::Cards(_)
            | Trigger::Event(_)
            | Trigger::Source(_) => None,
        }
    }

    /// Whether the wait has a deadline that a starting daemon must recompute, since the settings or
    /// the clock may have changed.
    pub fn needs_resume(&self) -> bool {
        let has_news = self.card_watch().is_some_and(|watch| watch.news.is_some());
        has_news || (self.failing.as_ref()).is_some_and(|failing| !failing.is_reported)
    }
}
