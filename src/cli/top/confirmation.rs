//! The questions that come before a removal, a stop or a merge.

use std::path::Path;

use super::app::Action;
use super::board::Selection;
use super::prompt::PendingCall;
use super::verb::Verb;
use crate::api::calls::Call;
use crate::api::replies::CardView;
use crate::cli::render::layout::path;
use crate::cli::render::{next, state};
use crate::cli::review::line_counts::LineCounts;
use crate::model::text::count;

#[derive(Debug)]
pub struct Confirmation {
    pub question: String,
    pub action: Action,
}

impl Confirmation {
    fn for_call(question: String, call: Call, success_text: String) -> Self {
        let action = Action::Call(PendingCall { call, success_text });
        Self { question, action }
    }

    pub fn for_removal(target: &Selection, shown: &CardView) -> Self {
        let (name, card) = (&shown.reference, Some(shown.id.to_string()));
        let Some((id, what)) = &target.wait else {
            return Self::for_trashing(shown);
        };
        let call = Call::CancelWaits {
            card,
            ids: vec![*id],
            all: None,
        };
        let question = format!("Remove {what} of {name}?");
        Self::for_call(question, call, format!("removed {what}"))
    }

    fn for_trashing(card: &CardView) -> Self {
        let name = &card.reference;
        let question = match card.waits {
            0 => format!("Trash {name}?"),
            waits => format!("Trash {name}, and end {} for good?", count(waits, "wait")),
        };
        let call = Call::TrashCard {
            card: card.id.to_string(),
        };
        let done = format!("trashed {name}; `stib cards restore {name}` brings it back");
        Self::for_call(question, call, done)
    }

    pub fn for_stop(card: &CardView) -> Self {
        let name = &card.reference;
        let call = Call::Stop {
            card: card.id.to_string(),
        };
        let done = format!("{name} is parked; a message starts it again");
        Self::for_call(format!("Stop and park {name}?"), call, done)
    }

    /// Cancels the selected wait, or else all of the card's waits, or else its turn.
    pub fn for_cancel(selected: Option<&Selection>, card: &CardView) -> Result<Self, String> {
        if let Some(target) = selected.filter(|target| target.wait.is_some()) {
            return Ok(Self::for_removal(target, card));
        }
        let (name, waits) = (&card.reference, count(card.waits, "wait"));
        let call = Call::CancelWaits {
            card: Some(card.id.to_string()),
            ids: Vec::new(),
            all: Some(true),
        };
        match card.waits {
            0 if card.done => Err(format!("{name} has no wait or turn to cancel")),
            0 => Ok(Self::for_stop(card)),
            _ => Ok(Self::for_call(
                format!("Cancel {waits} of {name}?"),
                call,
                format!("cancelled the waits of {name}"),
            )),
        }
    }

    /// `folder` is the checkout to merge into, if that is not the one that `top` was started in.
    pub fn for_merge(
        card: &CardView,
        lines: Option<LineCounts>,
        folder: Option<&Path>,
    ) -> Result<Self, String> {
        let name = &card.reference;
        if card.worktree.is_none() {
            return Err(format!("{name} has no branch of its own to merge"));
        }
        if !card.done {
            return Err(format!("{name} is not done: {}", state::words(card)));
        }
        let what = match lines.is_some_and(|lines| lines.has_uncommitted) {
            true => "Commit and merge",
            false => "Merge",
        };
        let target = folder.map_or("this checkout".into(), path);
        Ok(Self {
            question: format!("{what} {name} into {target}?"),
            action: Action::Run(Verb {
                arguments: next::merge_arguments(card, lines),
                folder: folder.map(Into::into),
            }),
        })
    }
}
