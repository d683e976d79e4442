//! Argument types and parsers that several verbs share.

use std::io::Read;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::caller::identity::has_own_card;
use crate::agents;
use crate::client::failure::Failure;
use crate::model::agent::AgentKind;
use crate::model::card::Until;
use crate::model::ids::WaitId;
use crate::model::limits::MESSAGE_BYTES;
use crate::model::local_time::{TIME_EXAMPLES, parse_time};
use crate::model::refusal::Refusal;
use crate::model::time::{millis, parse_duration};
use crate::sys::Context;

pub const MISSING_REFERENCE: &str = "missing reference: name a card, as in 905 or KEY-12. The shell takes \
    an unquoted #905 for a comment, so write '#905' or 905";

// A card's reference. It is optional to the parser, so that `required` can explain why it may be
// missing.
#[derive(Debug, Args)]
pub struct Reference {
    /// The card: 905, '#905', id:905, '#stib:905' or KEY-12
    #[arg(id = "reference", value_name = "REF")]
    card: Option<String>,
}

impl Reference {
    pub fn required(self) -> Result<String, Failure> {
        self.card.ok_or_else(|| Failure::usage(MISSING_REFERENCE))
    }

    /// The reference and the argument after it, both required. If the shell took `#905` for a
    /// comment, both are missing, and the error about the reference is the useful one.
    pub fn with<T>(self, next: Option<T>, what: &str) -> Result<(String, T), Failure> {
        Ok((
            self.required()?,
            next.ok_or_else(|| Failure::usage(format!("give a card and {what}")))?,
        ))
    }

    /// The reference, which an agent may leave out to mean its own card.
    pub fn or_own(self) -> Result<Option<String>, Failure> {
        match has_own_card() {
            true => Ok(self.card),
            false => self.required().map(Some),
        }
    }
}

#[derive(Debug, Args)]
pub struct References {
    /// The card: 905, '#905', id:905, '#stib:905' or KEY-12; or several
    #[arg(id = "reference", value_name = "REF")]
    pub cards: Vec<String>,
}

impl References {
    pub fn required(self) -> Result<Vec<String>, Failure> {
        match self.cards.is_empty() {
            true => Err(Failure::usage(MISSING_REFERENCE)),
            false => Ok(self.cards),
        }
    }
}

#[derive(Debug, Args)]
pub struct OnCard {
    /// The card, if you are a person; an agent acts on its own
    #[arg(long, value_name = "REF")]
    pub card: Option<String>,
}

// The options that every verb that arms a wait takes.
#[derive(Debug, Args)]
pub struct WaitFlags {
    /// What you are waiting for; it is repeated with each event
    #[arg(long, value_name = "TEXT")]
    pub description: Option<String>,
    /// End the wait after this long, with an event that says so
    #[arg(long = "expires", id = "expires", value_name = "DURATION", value_parser = |typed: &str| parse_duration(typed).map(millis))]
    pub expires_ms: Option<u64>,
    #[command(flatten)]
    pub on: OnCard,
}

/// Parses the value of `--until`.
pub fn until() -> impl TypedValueParser<Value = Until> {
    PossibleValuesParser::new(["stopped", "settled", "done"])
        .try_map(|word| serde_json::from_value(word.to_lowercase().into()))
}

#[derive(Debug, Clone, Copy)]
pub enum SetupTarget {
    Agent(AgentKind),
    Phone,
    Service,
}

/// Parses `phone`, `service`, or the name of an agent that has a terminal UI.
pub fn setup_target() -> impl TypedValueParser<Value = SetupTarget> {
    let agents = || agents::terminal_uis().map(|(kind, _)| kind);
    let names = agents().map(AgentKind::name).chain(["phone", "service"]);
    PossibleValuesParser::new(names).map(move |name| {
        match agents().find(|kind| name.eq_ignore_ascii_case(kind.name())) {
            Some(agent) => SetupTarget::Agent(agent),
            None if name.eq_ignore_ascii_case("phone") => SetupTarget::Phone,
            None => SetupTarget::Service,
        }
    })
}

/// Parses a wait's id: `7`, `#7` or `actions-7`.
pub fn wait_id(typed: &str) -> Result<WaitId, &'static str> {
    WaitId::parse(typed).ok_or("an id is a number; `stib waits` shows them")
}

/// Parses the value of `--at`, in the caller's time zone.
pub fn parse_start(typed: &str) -> Result<Timestamp, &'static str> {
    let now = Timestamp::now();
    let time = parse_time(typed, &TimeZone::system(), now);
    time.and_then(|time| time.counted_from(now))
        .ok_or(TIME_EXAMPLES)
}

/// The text as typed, or the contents of stdin if the text is `-`.
pub fn text_or_stdin(typed: String) -> Result<String, Failure> {
    if typed != "-" {
        return Ok(typed);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(MESSAGE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read stdin")?;
    let text = String::from_utf8_lossy(&bytes);
    Refusal::check_length("message", &text, MESSAGE_BYTES)?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
