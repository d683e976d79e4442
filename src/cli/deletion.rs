//! Deleting a card, which never discards work in its worktree without being told to.

use std::path::Path;

use clap::Args;

use super::daemon::Daemon;
use super::failure::Failure;
use super::layout::path;
use super::output::Printed;
use super::{Outcome, cards, worktrees};
use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard};
use crate::model::ids::CardId;
use crate::model::text::clean;
use crate::sys::accounts;

#[derive(Debug, Args)]
pub struct WorktreeFate {
    /// Remove its worktree even if that has uncommitted work
    #[arg(long)]
    discard: bool,
    /// Leave its worktree where it is
    #[arg(long, conflicts_with = "discard")]
    keep_worktree: bool,
}

pub fn delete(card: String, fate: &WorktreeFate) -> Outcome {
    let mut daemon = Daemon::find()?;
    let OneCard { card } = daemon.call(&Call::GetCard { card: Some(card) })?;
    let worktree = card.worktree.filter(|worktree| worktree.path.exists());
    // Git runs what a repository's settings name, so it is never run in another person's.
    let removes = !fate.keep_worktree && card.owner == accounts::name(accounts::current());
    if let Some(worktree) = worktree.as_ref().filter(|_| removes) {
        check_unused(&mut daemon, &worktree.path, card.id, card.project)?;
    }
    if let Some(worktree) = worktree.as_ref().filter(|_| removes && !fate.discard)
        && worktrees::has_unsaved_work(&worktree.path).unwrap_or(false)
    {
        return Err(Failure::new(
            "WORKTREE_DIRTY",
            format!(
                "the card's worktree {} has uncommitted work. Commit it to a branch, or add --keep-worktree or --discard",
                path(&worktree.path)
            ),
        ));
    }
    let OneCard { card } = daemon.call(&Call::DeleteCard {
        card: card.id.to_string(),
    })?;
    let mut text = format!("deleted card {}", card.id);
    let mut is_kept = false;
    if let Some(worktree) = worktree {
        let (place, removal) = (
            path(&worktree.path),
            removes.then(|| worktrees::remove(&worktree, fate.discard)),
        );
        is_kept = !matches!(removal, Some(Ok(_)));
        text += &match removal {
            Some(Ok(true)) => format!(
                " and its worktree. Its commits are on the branch {}",
                worktree.branch
            ),
            Some(Ok(false)) => " and its worktree".into(),
            Some(Err(error)) => format!(". Its worktree is left at {place}: {error}"),
            None => format!(". Its worktree is left at {place}"),
        };
    }
    let mut printed = Printed::new(card, clean(&text));
    printed.data["worktreeKept"] = is_kept.into();
    Ok(printed)
}

/// A lead's cards work in its worktree, unless they have their own.
fn check_unused(
    daemon: &mut Daemon,
    worktree: &Path,
    owner: CardId,
    project: String,
) -> Result<(), Failure> {
    let is_user = |card: &CardView| {
        let mut folders = card.attached_worktrees.iter().chain([&card.directory]);
        card.id != owner && !card.done && folders.any(|folder| folder.starts_with(worktree))
    };
    let cards = cards::list(daemon, Some(project), false)?;
    cards.into_iter().find(is_user).map_or(Ok(()), |user| {
        let why = format!(
            "card {} works in the worktree {}, and is not done. Wait for it, archive it, or add --keep-worktree",
            user.id,
            path(worktree)
        );
        Err(Failure::new("WORKTREE_IN_USE", why))
    })
}
