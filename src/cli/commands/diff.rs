//! `stib diff`.

use clap::Args;
use serde_json::{Value, json};

use crate::api::replies::CardView;
use crate::cli::arguments::Reference;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::output::{Output, note};
use crate::cli::review::pager;
use crate::cli::review::repositories::Repositories;
use crate::cli::review::work::{Work, check_own};
use crate::cli::worktrees::located::LocatedWorktree;
use crate::cli::worktrees::losses::list_paths;
use crate::client::daemon::Daemon;
use crate::sys::git::Git;
use crate::sys::git::changes::{FileCount, total_lines};

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  stib diff 905
  stib diff 905 --stat
  stib diff 905 >work.patch")]
pub struct DiffArguments {
    #[command(flatten)]
    card: Reference,
    /// Only list the files, with how much each has changed
    #[arg(long)]
    stat: bool,
}

pub fn diff(arguments: DiffArguments, output: Output) -> Outcome {
    let reference = arguments.card.or_own()?;
    let mut daemon = Daemon::find()?;
    let card = daemon.card(reference)?;
    check_own(&card)?;
    let repositories = Repositories::default();
    let work = match &card.worktree {
        Some(worktree) => {
            let located = LocatedWorktree::of_card(&mut daemon, &card, worktree)?;
            Work::in_worktree(&card, &located, &repositories)?
        }
        None => Work::in_checkout(&card, &repositories)?,
    };
    note_limits(&card, &work)?;
    let (start, tree) = (&work.history.start, work.tree()?);
    let format: &[&str] = match arguments.stat {
        true => &["--stat", "--summary"],
        false if !output.json && pager::goes_to_file()? => &["--patch", "--binary"],
        false => &["--patch"],
    };
    let text = work.files.diff(start, &tree, format)?;
    if output.json {
        let files = work.files.count(start, Some(&tree))?;
        let (added, removed) = total_lines(&files);
        let data = json!({
            "card": card.id,
            "base": start,
            "head": work.history.head,
            "hasUncommitted": !work.uncommitted.is_empty(),
            "added": added,
            "removed": removed,
            "files": files.iter().map(describe).collect::<Vec<_>>(),
            "patch": (!arguments.stat).then(|| String::from_utf8_lossy(&text)),
        });
        return Ok(Printed::new(data, String::new()));
    }
    let git = Git::of(&work.git_dir.own);
    // A pager may stay open for long, and be killed with its terminal. No scratch folder is left then.
    drop(work);
    match text.is_empty() {
        true => note(&format!("card {} has changed nothing", card.id)),
        false => pager::show(&text, &git)?,
    }
    Ok(Printed::already())
}

/// Says where the diff is not just the card's work, or not all of it.
fn note_limits(card: &CardView, work: &Work) -> std::io::Result<()> {
    match &card.worktree {
        None => note(&format!(
            "card {} has no worktree of its own, so this is all that anyone has changed in its checkout since it started",
            card.id
        )),
        Some(worktree) if work.has_left_behind(&worktree.branch)? => note(&format!(
            "the card has gone on without some commits of its branch {}, which are not shown",
            worktree.branch
        )),
        Some(_) => {}
    }
    let inner = work.inner_repositories()?;
    if !inner.is_empty() {
        note(&format!(
            "the work inside these submodules or repositories is not shown:\n{}",
            list_paths(&inner)
        ));
    }
    Ok(())
}

fn describe(file: &FileCount) -> Value {
    json!({
        "path": file.path.to_string_lossy(),
        "renamedFrom": file.renamed_from.as_ref().map(|path| path.to_string_lossy()),
        "added": file.lines.map(|(added, _)| added),
        "removed": file.lines.map(|(_, removed)| removed),
    })
}
