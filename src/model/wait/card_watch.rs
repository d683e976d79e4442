//! The trigger of a card watch: which targets it accepts, and when it fires.

use serde::{Deserialize, Serialize};

use super::watched_card::WatchedCard;
use crate::model::card::state::{State, Until};
use crate::model::ids::CardId;
use crate::model::limits::WatchLimits;
use crate::model::refusal::Refusal;
use crate::model::time::Moment;

/// A card watch's options, as the public interface spells them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardWatchOptions {
    /// A reference to the card to watch.
    pub target: String,
    pub until: Until,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CardWatch {
    pub target: CardId,
    pub until: Until,
    /// The target's counts when the watch last looked. Only a higher count is news.
    pub known_turns_ended: u64,
    pub known_requests: u64,
    /// The target has been in an active column, so a move to a passive one is news.
    pub has_been_active: bool,
    pub news: Option<News>,
}

/// The watch's event. It waits for a short grace, since a hand-off may start the target again.
#[derive(Debug, Clone, PartialEq)]
pub struct News {
    pub since: Moment,
    /// No hand-off can take it back, so it needs no grace.
    pub is_final: bool,
    pub text: String,
}

impl CardWatch {
    pub fn new(target: &WatchedCard, until: Until, now: Moment) -> Self {
        let mut watch = Self {
            target: target.card,
            until,
            known_turns_ended: target.turns_ended,
            known_requests: target.requests_made,
            has_been_active: false,
            news: None,
        };
        watch.observe(target, now);
        watch
    }

    pub fn fires_at(&self, limits: &WatchLimits) -> Option<Moment> {
        let news = self.news.as_ref()?;
        Some(if news.is_final {
            news.since
        } else {
            news.since + limits.handoff_grace
        })
    }

    pub fn clamp(&mut self, now: Moment) {
        if let Some(news) = &mut self.news {
            news.since = news.since.min(now);
        }
    }

    /// Takes in how the target looks now.
    pub fn observe(&mut self, target: &WatchedCard, now: Moment) {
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
    fn final_news(&self, target: &WatchedCard) -> Option<String> {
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
pub fn check_target(target: &WatchedCard, until: Until) -> Result<(), Refusal> {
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
