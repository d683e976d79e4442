//! What the rules find in one snapshot.

use serde::Serialize;

use crate::model::text::display_as_in_json;
use crate::sources::github::pulls::checks::Check;
use crate::sources::github::pulls::snapshot::{Author, Part, Remark, Removal};

#[derive(Debug, Default)]
pub struct News<'a> {
    /// For the agent, in the order in which they are told.
    pub events: Vec<Event<'a>>,
    /// What rides along with the first event.
    pub asides: Asides<'a>,
    /// For the person.
    pub notices: Vec<Notice<'a>>,
    /// There was more feedback than one update can carry, so the same snapshot has more news.
    pub has_more: bool,
}

#[derive(Debug)]
pub enum Event<'a> {
    ChecksFailed(Vec<&'a Check>),
    /// One comment, or what is new of one review, with the review itself first.
    Feedback(Vec<&'a Remark>),
    Conflict,
    Behind,
    CheckMissing(Vec<&'a str>),
    Dequeued(&'a Removal),
    Pushed(&'a Author),
    Ready,
    Merged,
    Closed,
}

#[derive(Debug, Default)]
pub struct Asides<'a> {
    /// Bots' comments, and edits.
    pub texts: Vec<&'a Remark>,
    /// Only the addresses of these are given.
    pub strangers: Vec<&'a Remark>,
    pub held: Vec<&'a Remark>,
}

#[derive(Debug)]
pub enum Notice<'a> {
    /// A remark of each author whose text was withheld.
    Strangers(Vec<&'a Remark>),
    Holding(&'a Remark),
    AwaitsApproval(&'a Check),
    Refused(Vec<Part>),
}

/// The value of `event` in the blocking command's JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Status,
    ChecksFailed,
    Feedback,
    Conflict,
    Behind,
    CheckMissing,
    Dequeued,
    Pushed,
    Ready,
    Merged,
    Closed,
    Notice,
}

display_as_in_json!(Kind);

impl Event<'_> {
    pub fn kind(&self) -> Kind {
        match self {
            Self::ChecksFailed(_) => Kind::ChecksFailed,
            Self::Feedback(_) => Kind::Feedback,
            Self::Conflict => Kind::Conflict,
            Self::Behind => Kind::Behind,
            Self::CheckMissing(_) => Kind::CheckMissing,
            Self::Dequeued(_) => Kind::Dequeued,
            Self::Pushed(_) => Kind::Pushed,
            Self::Ready => Kind::Ready,
            Self::Merged => Kind::Merged,
            Self::Closed => Kind::Closed,
        }
    }
}
