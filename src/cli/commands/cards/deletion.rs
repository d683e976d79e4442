//! Deleting a card and its worktree. Work in the worktree is never discarded without `--discard`.

use std::path::Path;

use clap::Args;

use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard};
use crate::cli::caller::identity::has_own_card;

use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::path;
use crate::cli::worktrees::located::{LocatedWorktree, is_own, other_user};
use crate::cli::worktrees::{losses, unfinished};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::text::clean;

#[derive(Debug, Args)]
pub struct WorktreeOptions {
    /// Remove its worktree even if that holds work which exists nowhere else
    #[arg(long)]
    discard: bool,
    /// Leave its worktree where it is
    #[arg(long, conflicts_with = "discard")]
    keep_worktree: bool,
}

pub fn delete(card: String, options: &WorktreeOptions) -> Outcome {
    let mut daemon = Daemon::find()?;
    let card = daemon.card(Some(card))?;
    let removes = !options.keep_worktree && is_own(&card);
    let located = match card.worktree.as_ref().filter(|_| removes) {
        Some(worktree) => Some(LocatedWorktree::of_card(&mut daemon, &card, worktree)?),
        None => None,
    };
    if let Some(located) = &located {
        located.repair();
        if located.exists() {
            check_unused(&mut daemon, &located.path, &card)?;
        }
        if !options.discard {
            check_and_stop(&mut daemon, &card, located)?;
        }
    }
    // The reply comes once the agent and the monitors have ended.
    let OneCard { card } = daemon.call(&Call::DeleteCard {
        card: card.id.to_string(),
    })?;
    card.worktree.iter().for_each(unfinished::forget);
    let (summary, is_kept) = match (&located, &card.worktree) {
        (Some(located), _) => remove(located, options.discard),
        (None, Some(worktree)) if worktree.path.exists() => (left_at(&worktree.path), true),
        (None, _) => (String::new(), false),
    };
    let text = clean(&format!("deleted card {}{summary}", card.id));
    Ok(Printed::new(card, text).with("worktreeKept", is_kept))
}

/// Refuses if the worktree holds unsaved work, before the card is deleted. The agent is stopped
/// only if nothing would be lost so far, and the check is then repeated, since the agent may write
/// more as it ends.
fn check_and_stop(
    daemon: &mut Daemon,
    card: &CardView,
    located: &LocatedWorktree,
) -> Result<(), Failure> {
    check_saved(card, located, "")?;
    if card.terminal && located.exists() {
        let why = format!(
            "card {} is open in a terminal, where Stib cannot end its agent. Close it, or add --keep-worktree or --discard",
            card.id
        );
        return Err(Failure::new("WORKTREE_IN_USE", why));
    }
    // A lead may stop a card that it may not delete.
    if card.live && !card.settled && !has_own_card() {
        daemon.call::<OneCard>(&Call::Stop {
            card: card.id.to_string(),
        })?;
        check_saved(card, located, "The card is stopped. ")?;
    }
    Ok(())
}

fn check_saved(card: &CardView, located: &LocatedWorktree, summary: &str) -> Result<(), Failure> {
    let losses = located.losses();
    if losses.is_empty() {
        return Ok(());
    }
    let why = format!(
        "the card's worktree {} holds work that may exist nowhere else:\n{}\n\
         {summary}Commit it or copy it out, or add --keep-worktree. To drop it: stib cards delete {} --discard",
        path(&located.path),
        losses::list(&losses),
        card.id
    );
    Err(Failure::new("WORKTREE_DIRTY", why))
}

/// Removes the worktree. Returns the rest of the message about the deletion, and whether the
/// worktree is kept.
fn remove(located: &LocatedWorktree, discards: bool) -> (String, bool) {
    let losses = if discards {
        Vec::new()
    } else {
        located.losses()
    };
    let left = left_at(&located.path);
    if !losses.is_empty() {
        let list = losses::list(&losses);
        return (
            format!("{left}, since work was added as the card ended:\n{list}"),
            true,
        );
    }
    let removed = if located.exists() {
        " and its worktree"
    } else {
        ""
    };
    match located.remove() {
        Ok(true) => (
            format!(
                "{removed}. Its commits are on the branch {0}. To drop them too: git branch -D {0}",
                located.branch
            ),
            false,
        ),
        Ok(false) => (removed.into(), false),
        Err(error) => (format!("{left}: {error}"), true),
    }
}

fn left_at(worktree: &Path) -> String {
    format!(". Its worktree is left at {}", path(worktree))
}

/// Refuses if another unfinished card works in the worktree.
fn check_unused(daemon: &mut Daemon, worktree: &Path, owner: &CardView) -> Result<(), Failure> {
    let cards = daemon.cards(None, false)?;
    other_user(&cards, worktree, owner).map_or(Ok(()), |other| {
        let why = format!(
            "card {} works in the worktree {}, and is not done. Wait for it, archive it, or add --keep-worktree",
            other.id,
            path(worktree)
        );
        Err(Failure::new("WORKTREE_IN_USE", why))
    })
}
