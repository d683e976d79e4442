//! A card's state as card watches see it, and the text of their events.

use jiff::Timestamp;

use crate::model::agent::Background;
use crate::model::card::state::{Outcome, State, Until};
use crate::model::ids::{CardId, Uid};
use crate::model::limits::QUOTED_REPLY_BYTES;
use crate::model::text::{count, cut, shorten};
use crate::model::time::format_time;

const ERROR_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub struct WatchedCard {
    pub card: CardId,
    pub owner: Uid,
    pub title: String,
    pub branch: Option<String>,
    pub state: State,
    /// When its last turn ended.
    pub ended_at: Option<Timestamp>,
    /// `archived`, `trashed` or `deleted`.
    pub gone: Option<String>,
    /// The name of the card's column, if that column is passive.
    pub passive_column: Option<String>,
    pub is_parked: bool,
    pub is_out_of_wakes: bool,
    /// A queued message is about to start the card again.
    pub is_handed_on: bool,
    pub turns_ended: u64,
    pub requests_made: u64,
    pub background: Background,
    /// Servers are not counted.
    pub waits: usize,
    pub queued_events: usize,
    pub outcome: Outcome,
    pub request: Option<String>,
    pub last_reply: String,
}

impl WatchedCard {
    pub fn has_reached(&self, until: Until) -> bool {
        let is_settled = self.state.is_stopped() && self.background.is_empty();
        match until {
            Until::Stopped => self.state.is_stopped(),
            Until::Settled => is_settled,
            Until::Done => is_settled && self.waits == 0 && self.queued_events == 0,
        }
    }

    /// How the card's last turn ended.
    pub fn outcome(&self) -> String {
        match &self.outcome {
            Outcome::Idle => "idle".into(),
            Outcome::Success => "success".into(),
            Outcome::Error(reason) => format!("error ({})", shorten(reason, ERROR_CHARS)),
        }
    }

    /// The event's text: the card, the `news`, its remaining work, and its request or last reply.
    pub fn describe(&self, news: &str) -> String {
        let mut text = format!(
            "card {} \"{}\" {news} — {}",
            self.card.tag(),
            self.title,
            self.describe_remaining_work()
        );
        let said = self.request.as_ref().unwrap_or(&self.last_reply);
        if !said.is_empty() {
            text += &format!("\n{}", cut(said.clone(), QUOTED_REPLY_BYTES));
        }
        text
    }

    fn describe_remaining_work(&self) -> String {
        let background = &self.background;
        let some =
            |number, noun, how| (number > 0).then(|| format!("{} {how}", count(number, noun)));
        let parts = [
            some(background.tasks.len(), "background task", "still running"),
            some(background.subagents, "sub-agent", "still running"),
            background
                .wakeup_at
                .map(|at| format!("a wakeup at {}", format_time(at))),
            some(self.waits, "wait", "armed"),
            some(self.queued_events, "event", "queued"),
        ];
        let mut parts: Vec<String> = parts.into_iter().flatten().collect();
        let verdict = if self.gone.is_some() {
            "nothing more is to come"
        } else if self.is_parked || self.state.needs_person() {
            "it goes on only when a person acts"
        } else if self.is_out_of_wakes {
            "it goes on when it may be woken again, or a person writes to it"
        } else if self.state == State::Running {
            "it is in a turn now"
        } else if !background.is_empty() || self.queued_events > 0 || self.state.waits_for_stib() {
            "the card will resume"
        } else if self.waits > 0 {
            "the card will resume on an event"
        } else {
            "nothing more is to come"
        };
        parts.push(verdict.into());
        parts.join(", ")
    }
}
