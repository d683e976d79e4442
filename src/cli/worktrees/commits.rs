//! Finding the work that only a git directory holds: commits, stashes, refs and operations in
//! progress.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::losses::Kind;
use crate::sys::git::Git;
use crate::sys::git::layout::GitDir;

const OPERATIONS: [(&str, &str); 9] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
    ("MERGE_HEAD", "a merge"),
    ("MERGE_AUTOSTASH", "a merge"),
    ("NOTES_MERGE_PARTIAL", "a merge of notes"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a series of cherry-picks or reverts"),
    ("BISECT_LOG", "a bisection"),
];
/// The prefixes of the reflog entries that move HEAD without making a commit.
const NON_COMMIT_STEPS: [&str; 2] = ["checkout:", "reset:"];

/// Commit ids, each with the name of the ref that points at it.
type Tips = BTreeMap<String, String>;

/// The losses in a linked worktree's git directory. Branches, tags and stashes belong to the
/// repository, so they outlast the worktree.
pub fn worktree_losses(git_dir: &GitDir) -> io::Result<Vec<Kind>> {
    let git = Git::of(&git_dir.own);
    let mut found = Vec::from_iter(operations(git_dir).map(Kind::InProgress));
    found.extend(git_dir.own.join("locked").exists().then_some(Kind::Locked));
    let own = ["refs/worktree", "refs/bisect", "refs/rewritten"];
    let refs = git.run(&[&["for-each-ref", "--format=%(refname)"], &own[..]].concat())?;
    found.extend(refs.lines().map(|name| Kind::Ref(name.into())));

    let mut tips = heads(&git)?;
    keep_unreached(&mut tips, &git, &["--branches", "--remotes", "--tags"])?;
    found.extend(tips.into_iter().map(|(id, name)| Kind::Commits(name, id)));
    Ok(found)
}

/// The losses in a submodule, whose whole repository is deleted with the worktree. Its commits are
/// safe only on a remote, or in one of `clones`.
pub fn submodule_losses(git_dir: &GitDir, clones: &[GitDir]) -> io::Result<Vec<Kind>> {
    let git = Git::of(&git_dir.own);
    let mut found = Vec::from_iter(operations(git_dir).map(Kind::InProgress));
    let worktrees = git_dir.worktrees().into_iter().map(|(_, top)| top);
    found.extend(worktrees.filter(|top| top.exists()).map(Kind::Worktree));

    let mut tips = heads(&git)?;
    let (made, mut published) = (made_here(&git)?, vec!["--remotes"]);
    let is_fetched = |id: &str| made.as_ref().is_some_and(|made| !made.contains(id));
    let format = "--format=%(refname) %(objectname) %(*objectname)";
    let refs = git.run(&["for-each-ref", format])?;
    for line in refs.lines() {
        let mut words = line.split_whitespace();
        match (words.next(), words.last()) {
            (Some("refs/stash"), _) => found.push(Kind::Stash),
            // Git keeps a remote's tags among its own, and many are on no branch.
            (Some(name), Some(id)) if name.starts_with("refs/tags/") && is_fetched(id) => {
                published.push(id);
            }
            (Some(name), Some(id)) => drop(tips.insert(id.into(), name.into())),
            _ => {}
        }
    }
    keep_unreached(&mut tips, &git, &published)?;
    for clone in clones {
        // A clone that cannot be read just does not count as a copy of the commits.
        let _ = keep_unreached(&mut tips, &Git::of(&clone.own), &["--all", "--reflog"]);
    }
    found.extend(tips.into_iter().map(|(id, name)| Kind::Commits(name, id)));
    Ok(found)
}

/// The operations that are under way, in words.
pub fn operations(git_dir: &GitDir) -> impl Iterator<Item = &'static str> {
    let in_progress = OPERATIONS
        .iter()
        .filter(|(file, _)| git_dir.own.join(file).exists());
    in_progress.map(|(_, name)| *name)
}

/// HEAD, and each detached HEAD that was left for another commit, which only the reflog still has.
fn heads(git: &Git) -> io::Result<Tips> {
    let Some(head) = git.commit("HEAD")? else {
        return Ok(Tips::new());
    };
    let log = reflog(git, "--format=%gs", "HEAD")?;
    let left = log.lines().filter_map(|line| {
        let (from, _) = line
            .strip_prefix("checkout: moving from ")?
            .split_once(' ')?;
        let is_id = from.len() == head.len() && from.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_id.then(|| (from.into(), "an earlier detached HEAD".into()))
    });
    let mut tips: Tips = left.collect();
    tips.insert(head, "HEAD".into());
    Ok(tips)
}

/// The commits that HEAD reached other than by a checkout or a reset. `None` unless the reflog goes
/// back to the start of the repository.
fn made_here(git: &Git) -> io::Result<Option<BTreeSet<String>>> {
    if git.commit("HEAD")?.is_none() {
        return Ok(None);
    }
    let log = reflog(git, "--format=%H %gs", "HEAD")?;
    let mut steps = (log.lines()).map(|line| line.split_once(' ').unwrap_or((line, "")));
    // In a submodule that Stib has copied, the first entry has no message.
    let is_whole =
        (steps.next_back()).is_some_and(|(_, step)| step.is_empty() || step.starts_with("clone:"));
    let made =
        steps.filter(|(_, step)| !NON_COMMIT_STEPS.iter().any(|start| step.starts_with(start)));
    Ok(is_whole.then(|| made.map(|(id, _)| id.into()).collect()))
}

pub fn reflog(git: &Git, format: &str, name: &str) -> io::Result<String> {
    git.run(&[
        "log",
        "--walk-reflogs",
        "--no-show-signature",
        format,
        name,
        "--",
    ])
}

/// Removes from `tips` the commits that this repository has and can reach from `refs`.
fn keep_unreached(tips: &mut Tips, git: &Git, refs: &[&str]) -> io::Result<()> {
    if tips.is_empty() {
        return Ok(());
    }
    let run_with_ids = |arguments: &[&str], ids: Vec<&str>| -> io::Result<String> {
        let input: String = ids.into_iter().flat_map(|id| [id, "\n"]).collect();
        Ok(String::from_utf8_lossy(&git.feed(arguments, input.as_bytes())?).into())
    };
    let types = ["cat-file", "--batch-check=%(objectname) %(objecttype)"];
    let types = run_with_ids(&types, tips.keys().map(String::as_str).collect())?;
    let present = types.lines().filter(|line| !line.ends_with(" missing"));
    let present: BTreeSet<_> = present.filter_map(|line| line.split(' ').next()).collect();
    let arguments = [&["rev-list", "--stdin", "--not"], refs, &["--"]].concat();
    let unreached = run_with_ids(&arguments, present.iter().copied().collect())?;
    let unreached: BTreeSet<_> = unreached.lines().collect();
    tips.retain(|id, _| !present.contains(&**id) || unreached.contains(&**id));
    Ok(())
}
