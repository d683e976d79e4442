//! `stib merge`.

use clap::Args;
use serde_json::json;

use crate::api::calls::Call;
use crate::api::replies::{CardView, OneCard};
use crate::cli::arguments::Reference;
use crate::cli::caller::identity::can_arm;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::{Output, note};
use crate::cli::render::state;
use crate::cli::review::destination::Destination;
use crate::cli::review::merging::{Merge, Method};
use crate::cli::review::repositories::Repositories;
use crate::cli::review::work::{Work, check_own};
use crate::cli::worktrees::located::{LocatedWorktree, other_user};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::refusal::Refusal;
use crate::model::text::clean;

#[derive(Debug, Args)]
#[command(after_help = "\
Changes nothing if the card is not done, it or this checkout has uncommitted work, or the merge would conflict.
The repository's hooks do not run.

Examples:
  stib merge 905
  stib merge 905 --commit --squash")]
pub struct MergeArguments {
    #[command(flatten)]
    card: Reference,
    /// Make one commit of all the card's work
    #[arg(long)]
    squash: bool,
    /// First commit the card's uncommitted edits and new files
    #[arg(long)]
    commit: bool,
}

pub fn merge(arguments: MergeArguments, _output: Output) -> Outcome {
    let MergeArguments {
        card,
        squash,
        commit,
    } = arguments;
    if can_arm() {
        return Err(Refusal::PersonOnly("run `stib merge`").into());
    }
    let reference = card.required()?;
    let mut daemon = Daemon::find()?;
    let card = daemon.card(Some(reference))?;
    check_own(&card)?;
    let id = card.id;
    let worktree = card.worktree.as_ref().ok_or_else(|| {
        let why = format!("card {id} has no worktree or branch of its own, so its work is in your checkout already. To see it: stib diff {id}");
        Failure::new("NO_WORKTREE", why)
    })?;
    let cards = daemon.cards(Some(card.project.clone()), false)?;
    check_done(&card, other_user(&cards, &worktree.path, &card))?;

    let located = LocatedWorktree::of_card(&mut daemon, &card, worktree)?;
    let repositories = Repositories::default();
    let work = Work::in_worktree(&card, &located, &repositories)?;
    let Some(destination) = Destination::here(&work.git_dir, &located)? else {
        let flags = [(commit, " --commit"), (squash, " --squash")];
        let flags: String = flags
            .iter()
            .filter_map(|(is_on, flag)| is_on.then_some(*flag))
            .collect();
        let why = format!(
            "run this in the checkout that is to get the work of card {id}: cd {} && stib merge {id}{flags}",
            located.checkout_for_shell(daemon.project_folder(&card)?.as_deref())
        );
        return Err(Failure::new("MERGE_FAILED", why));
    };
    let merge = Merge {
        card: &card,
        branch: &worktree.branch,
        work: &work,
        destination: &destination,
        squashes: squash,
        commits: commit,
    };
    let (method, commit) = merge.perform()?;

    let moved = move_to_end(&mut daemon, &card).unwrap_or_else(|failure| {
        note(&format!(
            "the card was not moved: {}",
            failure.error.message
        ));
        None
    });
    let (into, short) = (&destination.branch, commit.get(..10).unwrap_or(&commit));
    let summary = match method {
        Method::Already => format!("card {id} was merged into {into} already"),
        Method::Squash => format!("squashed card {id} into {into} as {short}"),
        Method::FastForward | Method::MergeCommit => {
            format!("merged card {id} into {into}, which is now at {short}")
        }
    };
    let column = moved
        .as_ref()
        .map(|card| format!(". The card is in {}", card.column));
    let text = format!(
        "{summary}{}\nTo remove its worktree and branch: stib clean",
        column.unwrap_or_default()
    );
    let merged = json!({"into": into, "commit": commit, "method": method});
    Ok(Printed::new(moved.as_ref().unwrap_or(&card), clean(&text)).with("merge", merged))
}

/// `other` is an unfinished card that works in the card's worktree.
fn check_done(card: &CardView, other: Option<&CardView>) -> Result<(), Failure> {
    let Some(busy) = Some(card).filter(|card| !card.done).or(other) else {
        return Ok(());
    };
    let (id, words) = (busy.id, state::words(busy));
    let place = match id == card.id {
        true => String::new(),
        false => format!(", which works in the worktree of card {},", card.id),
    };
    let why = format!(
        "card {id}{place} is not done ({words}). See why with `stib show {id}`, or wait: stib wait {id} --until done"
    );
    Err(Failure::new("CARD_BUSY", why))
}

/// Moves the card to the last passive column. `None` if there is none, or the card is off the board.
fn move_to_end(daemon: &mut Daemon, card: &CardView) -> Result<Option<CardView>, Failure> {
    let project = daemon
        .projects()?
        .into_iter()
        .find(|project| project.key == card.project);
    let last =
        project.and_then(|project| project.columns.into_iter().rfind(|column| !column.active));
    let Some(column) = last.filter(|_| card.shelf.is_none()) else {
        return Ok(None);
    };
    let call = Call::MoveCard {
        card: card.id.to_string(),
        column: column.name,
    };
    Ok(Some(daemon.call::<OneCard>(&call)?.card))
}
