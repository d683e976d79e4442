//! The caller of a method, and the caller's permissions.

use super::board::project::Project;
use super::card::Card;
use super::ids::{CardId, ProjectId, Uid};
use super::refusal::Refusal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Person(Uid),
    Agent { card: CardId, project: ProjectId },
}

/// Why a caller who can see a card may not change it.
#[derive(Debug, PartialEq, Eq)]
pub enum Denial {
    NotOwner,
    OtherCard { own: CardId },
}

impl Caller {
    pub fn sees(self, project: &Project) -> bool {
        match self {
            Self::Person(person) => project.admits(person),
            Self::Agent { project: own, .. } => own == project.id,
        }
    }

    /// Allows few callers, because changing a card or its waits runs code as the card's owner.
    pub fn may_manage(self, card: &Card) -> Result<(), Denial> {
        match self {
            Self::Person(person)
                if [card.owner, Uid::ROOT].contains(&person)
                    || card.shared_with.contains(&person) =>
            {
                Ok(())
            }
            Self::Person(_) => Err(Denial::NotOwner),
            Self::Agent { card: own, .. } if own == card.id => Ok(()),
            Self::Agent { card: own, .. } => Err(Denial::OtherCard { own }),
        }
    }

    /// The calling person. An agent is refused, with `wants_to` in the message.
    pub fn person(self, wants_to: &'static str) -> Result<Uid, Refusal> {
        match self {
            Self::Person(person) => Ok(person),
            Self::Agent { .. } => Err(Refusal::PersonOnly(wants_to)),
        }
    }

    pub fn own_card(self) -> Option<CardId> {
        match self {
            Self::Person(_) => None,
            Self::Agent { card, .. } => Some(card),
        }
    }
}
