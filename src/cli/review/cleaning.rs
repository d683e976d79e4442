//! Deciding whether a card's worktree and branch can go, and saying why not.

use std::path::Path;

use serde::Serialize;

use super::history::Commits;
use super::repositories::Repositories;
use super::work::Work;
use crate::api::replies::CardView;
use crate::cli::render::state;
use crate::cli::worktrees::located::{LocatedWorktree, other_user};
use crate::cli::worktrees::losses::{self, Loss};
use crate::client::failure::Failure;
use crate::model::card::State;
use crate::sys::git::checkout::Checkout;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Busy,
    NoCommit,
    Uncommitted,
    Unmerged,
    /// The work is merged, but the worktree holds something else.
    Unsaved,
    Failed,
}

/// Why a card keeps its worktree.
#[derive(Debug, Serialize)]
pub struct Kept {
    pub reason: Reason,
    pub message: String,
    /// The command to type next.
    pub next: String,
    /// What `stib cards delete --discard` would destroy.
    #[serde(skip)]
    pub losses: Vec<Loss>,
}

impl Kept {
    pub fn failed(card: &CardView, message: String) -> Self {
        Self {
            reason: Reason::Failed,
            message,
            next: format!("stib cards delete {}", card.id),
            losses: Vec::new(),
        }
    }
}

/// One of the caller's own cards, with its worktree.
pub struct Candidate<'a> {
    pub card: &'a CardView,
    pub located: &'a LocatedWorktree,
    pub project_folder: Option<&'a Path>,
    /// The checkout that the caller is in.
    pub here: Option<&'a Checkout>,
}

impl Candidate<'_> {
    /// `None` if the card is done and merged, and nothing would be lost. `cards` are all that the
    /// caller sees.
    pub fn reason_to_keep(&self, cards: &[CardView]) -> Option<Kept> {
        let failed = |failure: Failure| Some(Kept::failed(self.card, failure.error.message));
        self.in_use(cards)
            .or_else(|| self.with_work().unwrap_or_else(failed))
    }

    fn in_use(&self, cards: &[CardView]) -> Option<Kept> {
        let (card, top) = (self.card, &self.located.path);
        let show = |card: &CardView| format!("stib show {}", card.id);
        let lead = cards
            .iter()
            .find(|lead| Some(lead.id) == card.lead && !lead.done);
        let (message, next) = if !card.done {
            (
                format!("it is not done ({})", state::words(card)),
                show(card),
            )
        } else if card.terminal {
            (
                "it is open in a terminal. Close that".into(),
                "stib clean".into(),
            )
        } else if let Some(lead) = lead {
            (
                format!("its lead, card {}, is not done", lead.id),
                show(lead),
            )
        } else if let Some(other) = other_user(cards, top, card) {
            (
                format!("card {} works in its worktree, and is not done", other.id),
                show(other),
            )
        } else if self
            .here
            .is_some_and(|here| here.top.as_ref().is_some_and(|here| here.starts_with(top)))
        {
            (
                "you are in its worktree".into(),
                format!("cd {} && stib clean", self.checkout()),
            )
        } else {
            return None;
        };
        Some(Kept {
            reason: Reason::Busy,
            message,
            next,
            losses: Vec::new(),
        })
    }

    fn checkout(&self) -> String {
        self.located.checkout_for_shell(self.project_folder)
    }

    fn with_work(&self) -> Result<Option<Kept>, Failure> {
        let (card, located, id) = (self.card, self.located, self.card.id);
        let repositories = Repositories::default();
        let work = Work::in_worktree(card, located, &repositories)?;
        let losses = located.losses();
        let is_here = self
            .here
            .is_some_and(|here| here.top.is_some() && here.git_dir.common == work.git_dir.common);
        let merge = match is_here {
            true => format!("stib merge {id}"),
            false => format!("cd {} && stib merge {id}", self.checkout()),
        };
        let delete = format!(
            "stib cards delete {id}{}",
            if losses.is_empty() { "" } else { " --discard" }
        );
        let is_unstarted =
            card.state == State::Idle && card.ended_at.is_none() && card.parked.is_none();
        let (reason, message, next) = if work.has_left_behind(&located.branch)? {
            (
                Reason::Unmerged,
                format!(
                    "its branch {} has commits that are not merged",
                    located.branch
                ),
                merge,
            )
        } else if !work.uncommitted.is_empty() {
            (
                Reason::Uncommitted,
                "it has uncommitted work".into(),
                merge + " --commit",
            )
        } else if work.history.commits != Commits::None && !work.is_merged(&work.committed()?)? {
            (Reason::Unmerged, "its work is not merged".into(), merge)
        } else if !losses.is_empty() {
            let message = format!(
                "its worktree holds what may exist nowhere else. Copy out what you want:\n{}",
                losses::list(&losses)
            );
            (Reason::Unsaved, message, delete)
        } else if work.history.commits == Commits::None && is_unstarted {
            (
                Reason::Busy,
                "it has not started".into(),
                format!("stib show {id}"),
            )
        } else if work.history.commits == Commits::None {
            (Reason::NoCommit, "it has made no commit".into(), delete)
        } else {
            return Ok(None);
        };
        Ok(Some(Kept {
            reason,
            message,
            next,
            losses,
        }))
    }
}
