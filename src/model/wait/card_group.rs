//! The trigger of `stib when card`: one event for several cards.

use serde::{Deserialize, Serialize};

use super::source::EVENT_BYTES;
use super::watched_card::WatchedCard;
use crate::model::card::state::Until;
use crate::model::ids::CardId;
use crate::model::text::{count, cut, shorten};

/// As many cards as one event has room for.
pub const GROUP_CARDS: usize = 64;
const TITLE_CHARS: usize = 60;
const REPLY_CHARS: usize = 400;
/// The members share this much of an event for their replies.
const ALL_REPLIES_CHARS: usize = 4000;

/// A group's options, as the public interface spells them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CardGroupOptions {
    /// References to the cards. An empty list means the cards that the waiting card has started.
    pub targets: Vec<String>,
    #[serde(default = "done")]
    pub until: Until,
}

fn done() -> Until {
    Until::Done
}

#[derive(Debug, Clone, PartialEq)]
pub struct CardGroup {
    pub until: Until,
    /// The members are the cards that the waiting card has started, and each new one joins.
    pub is_delegated: bool,
    /// In the order of their ids.
    pub members: Vec<Member>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub card: CardId,
    /// What an earlier group has told the agent about this card, and so cannot fire this one.
    pub told: Option<Standing>,
    /// `None` while the card is at work.
    pub standing: Option<Standing>,
    /// The card's line in the event, and the start of its request or reply.
    pub headline: String,
    pub said: String,
}

/// Why a member is not at work. The number is its count of requests or of turns, which tells one
/// such moment from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Reached(u64),
    NeedsPerson(u64),
    Parked(u64),
    Gone,
}

impl Member {
    pub fn new(target: &WatchedCard, until: Until, told: Option<Standing>) -> Self {
        let mut member = Self {
            card: target.card,
            told,
            standing: None,
            headline: String::new(),
            said: String::new(),
        };
        member.observe(target, until);
        member
    }

    fn observe(&mut self, target: &WatchedCard, until: Until) {
        let obstacle = obstacle(target);
        let has_reached = target.has_reached(until) && !target.is_handed_on;
        let reached = Some(Standing::Reached(target.turns_ended));
        // A card that is parked where it was meant to get is told of as parked first, and then counts.
        let is_told = obstacle.is_none() || [obstacle, reached].contains(&self.told);
        let standing = match has_reached && is_told && target.gone.is_none() {
            true => reached,
            false => obstacle,
        };
        // A card that has stopped or settled still counts when one of its own waits wakes it.
        let stays = until != Until::Done
            && matches!(self.standing, Some(Standing::Reached(_)))
            && self.standing != self.told;
        if standing.is_none() && stays {
            return;
        }
        self.standing = standing;
        (self.headline, self.said) = match standing {
            Some(_) => {
                let said = target.request.as_ref().unwrap_or(&target.last_reply);
                (headline(target), shorten(said, REPLY_CHARS))
            }
            None => Default::default(),
        };
    }

    /// Whether there is nothing more to wait for from this card.
    fn is_there(&self) -> bool {
        matches!(self.standing, Some(Standing::Reached(_) | Standing::Gone))
    }

    /// Whether the agent has already been told that the card is where it is.
    fn is_known_to_be_there(&self) -> bool {
        self.is_there() && self.standing == self.told
    }

    /// What is wrong with the card, unless the agent has been told.
    fn trouble(&self) -> Option<&'static str> {
        match self.standing.filter(|_| self.standing != self.told)? {
            Standing::Reached(_) => None,
            Standing::NeedsPerson(_) => Some("needs a person"),
            Standing::Parked(_) => Some("is parked"),
            Standing::Gone => Some("is gone"),
        }
    }
}

fn obstacle(target: &WatchedCard) -> Option<Standing> {
    if target.gone.is_some() {
        Some(Standing::Gone)
    } else if target.state.needs_person() {
        Some(Standing::NeedsPerson(target.requests_made))
    } else {
        let is_held = target.is_parked || (target.is_out_of_wakes && target.queued_events > 0);
        is_held.then_some(Standing::Parked(target.turns_ended))
    }
}

fn headline(target: &WatchedCard) -> String {
    let state = match &target.gone {
        Some(gone) => gone.clone(),
        None if target.state.needs_person() => target.state.to_string(),
        None if target.is_parked => format!("parked, {}", target.outcome()),
        None if target.is_out_of_wakes => format!("out of wakes, {}", target.outcome()),
        None => target.outcome(),
    };
    let branch =
        (target.branch.as_ref()).map(|branch| format!(", on branch {}", shorten(branch, 200)));
    let title = shorten(&target.title, TITLE_CHARS);
    format!(
        "{} \"{title}\": {state}{}",
        target.card.tag(),
        branch.unwrap_or_default()
    )
}

impl CardGroup {
    pub fn cards(&self) -> impl Iterator<Item = CardId> {
        self.members.iter().map(|member| member.card)
    }

    /// The members to speak of. Of delegated cards, those that the agent knows to be there are left
    /// out, unless that is all of them. They stay members, since they may be given more work.
    fn shown(&self) -> Vec<&Member> {
        let hides_known =
            self.is_delegated && !self.members.iter().all(Member::is_known_to_be_there);
        self.members
            .iter()
            .filter(|member| !(hides_known && member.is_known_to_be_there()))
            .collect()
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.until, self.is_delegated) == (other.until, other.is_delegated)
            && (self.is_delegated || self.cards().eq(other.cards()))
    }

    pub fn condition(&self) -> String {
        let ids: Vec<String> = self
            .shown()
            .iter()
            .map(|member| member.card.to_string())
            .collect();
        match &ids[..] {
            [only] => format!("when card {only} is {}", self.until),
            all => format!(
                "when cards {} are {}",
                shorten(&all.join(", "), 120),
                self.until
            ),
        }
    }

    pub fn status(&self) -> String {
        let shown = self.shown();
        let there = shown.iter().filter(|member| member.is_there());
        format!(
            "{} of {} {}",
            there.count(),
            count(shown.len(), "card"),
            self.until
        )
    }

    pub fn observe(&mut self, target: &WatchedCard) {
        let until = self.until;
        let member = self
            .members
            .iter_mut()
            .find(|member| member.card == target.card);
        member
            .into_iter()
            .for_each(|member| member.observe(target, until));
    }

    /// Takes in a card that the waiting card has just started.
    pub fn add_delegated(&mut self, target: &WatchedCard) {
        if self.is_delegated && self.members.len() == GROUP_CARDS {
            self.members
                .extract_if(.., |member| member.is_known_to_be_there())
                .next();
        }
        if self.is_delegated && self.members.len() < GROUP_CARDS {
            self.members.push(Member::new(target, self.until, None));
        }
    }

    /// The group's event, if it is due. `since` ends the sentence that says that all cards are there.
    pub fn event(&self, since: &str) -> Option<String> {
        let shown = self.shown();
        let to_come = shown.iter().filter(|member| !member.is_there());
        let to_come: Vec<String> = to_come.map(|member| member.card.tag()).collect();
        let trouble = (shown.iter())
            .find_map(|member| Some(format!("card {} {}", member.card.tag(), member.trouble()?)));
        let mut text = match (trouble, &shown[..]) {
            (Some(trouble), _) if to_come.is_empty() => {
                format!("{trouble}, and none is still to come")
            }
            (Some(trouble), _) => format!(
                "{trouble}. Still to come: {}. To wait for that, run `stib when card` as before",
                to_come.join(", ")
            ),
            (None, _) if !to_come.is_empty() => return None,
            (None, [_]) => format!("the card is {}{since}", self.until),
            (None, all) => format!("all {} cards are {}{since}", all.len(), self.until),
        };
        let reply_chars = ALL_REPLIES_CHARS / shown.len().max(1);
        for member in shown.iter().filter(|member| member.standing.is_some()) {
            text += &format!("\n{}", member.headline);
            if !member.said.is_empty() {
                text += &format!("\n  {}", shorten(&member.said, reply_chars));
            }
        }
        Some(cut(text, EVENT_BYTES))
    }
}
