//! `stib clean`.

use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard};
use crate::cli::caller::identity::can_arm;
use crate::cli::folders;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{indent_rest, lines};
use crate::cli::render::output::{BOLD, Output, paint};
use crate::cli::review::cleaning::{Candidate, Kept, Reason};
use crate::cli::worktrees::located::{LocatedWorktree, is_own, works_in};
use crate::cli::worktrees::losses::Loss;
use crate::cli::worktrees::unfinished;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::card::Worktree;
use crate::model::ids::CardId;
use crate::model::refusal::Refusal;
use crate::model::text::{self, shorten};
use crate::sys::git::checkout::Checkout;

const TITLE_CHARS: usize = 32;

#[derive(Debug, Args)]
#[command(after_help = "\
Looks at your cards in all projects, and says why it keeps each of the others. It removes nothing that exists nowhere else.

Example:
  stib clean --dry-run")]
pub struct CleanArguments {
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

/// What has become of one card.
#[derive(Serialize)]
struct Entry<'a> {
    id: CardId,
    title: &'a str,
    worktree: &'a Worktree,
    #[serde(flatten)]
    kept: Option<Kept>,
}

pub fn clean(CleanArguments { dry_run }: CleanArguments, _output: Output) -> Outcome {
    if can_arm() {
        return Err(Refusal::PersonOnly("run `stib clean`").into());
    }
    let mut daemon = Daemon::find()?;
    let mut cards = daemon.cards(None, true)?;
    // A delegated card's work may be merged only into its lead's branch, so it goes before its lead.
    cards.sort_by_key(|card| std::cmp::Reverse(card.id));
    let here = folders::current()
        .ok()
        .and_then(|folder| Checkout::around(&folder));
    let mut entries = Vec::new();
    for card in cards.iter().filter(|card| is_own(card)) {
        let is_left = |worktree: &&Worktree| card.shelf.is_none() || worktree.path.exists();
        let Some(worktree) = card.worktree.as_ref().filter(is_left) else {
            continue;
        };
        let project_folder = daemon.project_folder(card)?;
        let candidate = Candidate {
            card,
            located: &LocatedWorktree::of_card(&mut daemon, card, worktree)?,
            project_folder: project_folder.as_deref(),
            here: here.as_ref(),
        };
        let mut kept = candidate.reason_to_keep(&cards);
        if kept.is_none() && !dry_run {
            let failed = |failure: Failure| Some(Kept::failed(card, failure.error.message));
            kept = remove(&mut daemon, candidate).unwrap_or_else(failed);
        }
        entries.push(Entry {
            id: card.id,
            title: &card.title,
            worktree,
            kept,
        });
    }
    let (removed, kept): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .rev()
        .partition(|entry| entry.kept.is_none());
    let text = describe(&removed, &kept, dry_run);
    Ok(Printed::new(
        json!({"removed": removed, "kept": kept, "dryRun": dry_run}),
        text,
    ))
}

/// Archives the card and removes its worktree and branch, unless a second look finds a reason not to.
fn remove(daemon: &mut Daemon, candidate: Candidate) -> Result<Option<Kept>, Failure> {
    // A card may have been started again, or have written more, while others were checked.
    let cards = daemon.cards(Some(candidate.card.project.clone()), false)?;
    let now = cards.iter().find(|card| card.id == candidate.card.id);
    let card = now.unwrap_or(candidate.card);
    if let Some(kept) = (Candidate { card, ..candidate }).reason_to_keep(&cards) {
        return Ok(Some(kept));
    }
    // The delegated cards that shared the worktree cannot go on without it.
    let top = &candidate.located.path;
    let has_shared = |other: &&CardView| other.lead == Some(card.id) && works_in(other, top);
    for card in now.into_iter().chain(cards.iter().filter(has_shared)) {
        daemon.call::<OneCard>(&Call::ArchiveCard {
            card: card.id.to_string(),
        })?;
    }
    card.worktree.iter().for_each(unfinished::forget);
    candidate.located.remove_with_branch()?;
    Ok(None)
}

fn describe(removed: &[Entry], kept: &[Entry], is_dry_run: bool) -> String {
    let name = |entry: &Entry| format!("card {} ({})", entry.id, shorten(entry.title, TITLE_CHARS));
    let mut text: Vec<_> = (removed.iter())
        .map(|entry| match is_dry_run {
            true => format!(
                "would archive {}, and remove its worktree and branch",
                name(entry)
            ),
            false => format!(
                "archived {}, and removed its worktree and branch",
                name(entry)
            ),
        })
        .collect();
    if removed.is_empty() {
        text.push("nothing to remove".into());
    } else if is_dry_run {
        text.push(format!("  {}", paint(BOLD, "stib clean")));
    }
    let kept: Vec<_> = kept
        .iter()
        .filter_map(|entry| Some((entry, entry.kept.as_ref()?)))
        .collect();
    for (entry, kept) in &kept {
        text.push(indent_rest(
            &format!("kept {}: {}", name(entry), text::clean(&kept.message)),
            2,
        ));
        text.push(format!("  {}", paint(BOLD, text::clean_line(&kept.next))));
    }
    text.extend(offer_to_delete(kept));
    lines(text)
}

/// The line with the command that deletes the finished cards among `kept`. A card that would lose
/// more than the line says is left out.
fn offer_to_delete(mut kept: Vec<(&Entry, &Kept)>) -> Option<String> {
    kept.retain(|(_, kept)| {
        ![Reason::Busy, Reason::Failed].contains(&kept.reason)
            && kept.losses.iter().all(Loss::is_uncommitted)
    });
    let ids: Vec<_> = kept.iter().map(|(entry, _)| entry.id.to_string()).collect();
    let (flag, loss) = match kept.iter().all(|(_, kept)| kept.losses.is_empty()) {
        true => ("", ""),
        false => (" --discard", ", with all that is not committed"),
    };
    let command = format!("stib cards delete {}{flag}", ids.join(" "));
    kept.iter().find(|(_, kept)| kept.next != command)?;
    let command = paint(BOLD, command);
    Some(format!(
        "To delete the finished ones unmerged{loss}: {command}"
    ))
}
