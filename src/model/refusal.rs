//! Every reason for which the daemon says no: its code, and words that name the next step.

use std::path::PathBuf;

use super::card::State;
use super::ids::{CardId, WaitId};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "a monitor's command cannot use Stib. To wait for another card, have the agent arm a card \
         watch instead: stib monitor watch-card REF"
    )]
    InsideMonitor,
    #[error(
        "STIB_NONCE is not that of an agent that is running as you. If you are not an agent that \
         Stib started, unset STIB_NONCE"
    )]
    NonceUnknown,
    #[error(
        "the daemon cannot see the calling process, so it cannot tell whose it is. Call from the \
         daemon's PID namespace; if /proc is mounted with hidepid, add the daemon to its group"
    )]
    CallerUnseen,
    #[error("this daemon serves only the user who started it. Unset STIB_SOCKET to use your own")]
    NotThisDaemonsUser,
    #[error("{0}")]
    AccountNotPermitted(String),
    #[error("an agent manages only its own card, {}. Leave out --card, or ask a person", .0.tag())]
    SelfScope(CardId),
    #[error("only a person can {0}. Say in your reply what you need, and end your turn")]
    PersonOnly(&'static str),
    #[error("only the owner of card {} can do this. Ask {owner}", .card.tag())]
    NotOwner { card: CardId, owner: String },
    #[error("this folder is the project {key}, and you are not a member. Ask {owner} to add you")]
    NotMember { key: String, owner: String },
    #[error("name the card with --card REF; `stib cards list` shows yours")]
    CardRequired,
    #[error("\"{0}\" is not a card reference. Write for example 905, '#905', id:905 or STIB-12")]
    ReferenceInvalid(String),
    #[error("there is no card {0} in your projects. `stib cards list` shows them")]
    CardNotFound(String),
    #[error("you are in no project with the key {0}. `stib cards list` shows the keys in use")]
    ProjectNotFound(String),
    #[error(
        "you have {0} connections to the daemon open, which is the limit. Close some, and try again"
    )]
    ConnectionLimit(usize),
    #[error("you have {0} cards, which is the limit. Ask the admin to raise people.cards")]
    CardLimit(usize),
    #[error(
        "your cards hold more than {0} bytes of undelivered events. Let them be delivered, or \
         remove their monitors; `stib why REF` shows what holds them"
    )]
    StorageLimit(usize),
    #[error(
        "the {what} is longer than {limit} {unit}. Shorten it, or put it in a file and name that"
    )]
    TooLong {
        what: &'static str,
        limit: usize,
        unit: &'static str,
    },
    #[error("{0}")]
    Invalid(String),
    #[error("{0} messages already wait for this card. Wait for its turn to end, or `stib stop` it")]
    MessageLimit(usize),
    #[error("card {} asks nothing: it is {state}. To give it a message, use `stib send`", .card.tag())]
    NothingToAnswer { card: CardId, state: State },
    #[error("{0}")]
    AnswerInvalid(String),
    #[error("a card cannot wait for itself. End your turn instead")]
    WaitSelf,
    #[error(
        "a monitor's command runs outside the agent's sandbox, with all of its owner's \
         permissions. If that is intended, add --allow-unsandboxed"
    )]
    UnsandboxedAckRequired,
    #[error("the interval must be from {min} to {max}, not {given}. Try --interval {nearest}")]
    IntervalInvalid {
        given: String,
        min: String,
        max: String,
        nearest: String,
    },
    #[error(
        "{} is outside the card's repository and worktrees, once links are resolved. Run this \
         from inside {}", .directory.display(), .home.display()
    )]
    CwdOutsideCard { directory: PathBuf, home: PathBuf },
    #[error(
        "this card has {0} monitors, which is the limit. Remove one with `stib monitor remove \
         ID`; `stib monitor list` shows them"
    )]
    MonitorLimit(usize),
    #[error("this card is in {0}, where nothing can wake it. Move it to an active column first")]
    MonitorCardInactive(String),
    #[error(
        "--match is not a usable regular expression. Correct it, or escape its special characters: {0}"
    )]
    PatternInvalid(String),
    #[error("there is no monitor {0}; it may have ended. `stib monitor list` shows what is armed")]
    MonitorNotFound(WaitId),
    #[error(
        "Stib cannot use its database, and nothing was changed: {0}. Free some disk space and try again"
    )]
    StorageFailed(String),
}

impl Refusal {
    pub fn code(&self) -> &'static str {
        match self {
            Self::InsideMonitor | Self::NonceUnknown | Self::CallerUnseen => "UNAUTHENTICATED",
            Self::NotThisDaemonsUser
            | Self::SelfScope(_)
            | Self::PersonOnly(_)
            | Self::NotOwner { .. } => "FORBIDDEN",
            Self::AccountNotPermitted(_) => "ACCOUNT_NOT_PERMITTED",
            Self::NotMember { .. } => "NOT_A_MEMBER",
            Self::CardRequired => "CARD_REQUIRED",
            Self::ReferenceInvalid(_) => "CARD_REF_INVALID",
            Self::CardNotFound(_) => "CARD_NOT_FOUND",
            Self::ProjectNotFound(_) => "PROJECT_NOT_FOUND",
            Self::ConnectionLimit(_) => "CONNECTION_LIMIT_REACHED",
            Self::CardLimit(_) => "CARD_LIMIT_REACHED",
            Self::StorageLimit(_) => "STORAGE_LIMIT_REACHED",
            Self::TooLong { .. } => "INPUT_TOO_LARGE",
            Self::Invalid(_) => "INVALID_ARGUMENT",
            Self::MessageLimit(_) => "MESSAGE_LIMIT_REACHED",
            Self::NothingToAnswer { .. } => "NOTHING_TO_ANSWER",
            Self::AnswerInvalid(_) => "ANSWER_INVALID",
            Self::WaitSelf => "WAIT_SELF",
            Self::UnsandboxedAckRequired => "MONITOR_UNSANDBOXED_ACK_REQUIRED",
            Self::IntervalInvalid { .. } => "MONITOR_INTERVAL_INVALID",
            Self::CwdOutsideCard { .. } => "MONITOR_CWD_OUTSIDE_CARD",
            Self::MonitorLimit(_) => "MONITOR_LIMIT_REACHED",
            Self::MonitorCardInactive(_) => "MONITOR_CARD_INACTIVE",
            Self::PatternInvalid(_) => "MONITOR_MATCH_INVALID",
            Self::MonitorNotFound(_) => "MONITOR_NOT_FOUND",
            Self::StorageFailed(_) => "STORAGE_FAILED",
        }
    }

    /// The state of the card that the refusal is about, where that is the reason.
    pub fn state(&self) -> Option<State> {
        match self {
            Self::NothingToAnswer { state, .. } => Some(*state),
            _ => None,
        }
    }

    /// Refuses `text` if it is longer than `limit` bytes.
    pub fn unless_within(what: &'static str, text: &str, limit: usize) -> Result<(), Self> {
        let unit = "bytes";
        if text.len() > limit {
            return Err(Self::TooLong { what, limit, unit });
        }
        Ok(())
    }
}
