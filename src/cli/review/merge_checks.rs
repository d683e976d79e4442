//! The reasons to refuse a card's merge, each with the way to mend it.

use super::history::Commits;
use super::merging::Merge;
use crate::cli::render::layout::path;
use crate::cli::worktrees::commits::operations;
use crate::cli::worktrees::losses::list_paths;
use crate::client::failure::Failure;
use crate::sys::git::changes::Status;
use crate::sys::git::files::Files;

impl Merge<'_> {
    /// The command that gives the card's agent `message`.
    fn send_command(&self, message: &str) -> String {
        format!(
            "stib send {} {}",
            self.card.id,
            shlex::try_quote(message).unwrap_or_default()
        )
    }

    /// `why`, followed by the command that sends the agent `request`.
    pub(super) fn with_remedy(&self, why: &str, request: &str) -> String {
        let command = self.send_command(request);
        format!("{why}\nTo have the agent mend that: {command}")
    }

    pub(super) fn check_card(&self) -> Result<(), Failure> {
        let (work, id, branch) = (self.work, self.card.id, self.branch);
        let ask = |code, why: String, request: &str| {
            Err(Failure::new(code, self.with_remedy(&why, request)))
        };
        if let Some(operation) = work.top.as_ref().and(operations(&work.git_dir).next()) {
            let why = format!("{operation} is under way in the worktree of card {id}");
            return ask(
                "WORKTREE_DIRTY",
                why,
                "Finish the git operation that is under way, and commit",
            );
        }
        let conflicted = work
            .uncommitted
            .iter()
            .filter(|change| change.status == Status::Conflicted);
        let conflicted: Vec<_> = conflicted.map(|change| &change.path).collect();
        if !conflicted.is_empty() {
            let why = format!(
                "card {id} has unresolved conflicts:\n{}",
                list_paths(conflicted)
            );
            return ask(
                "WORKTREE_DIRTY",
                why,
                "Resolve the conflicts in your worktree, and commit",
            );
        }
        let inner = work.inner_repositories()?;
        if !inner.is_empty() {
            let why = format!(
                "card {id} has work in submodules or other repositories, which Stib does not commit:\n{}",
                list_paths(&inner)
            );
            return ask(
                "WORKTREE_DIRTY",
                why,
                "Commit your work in submodules too, and leave no untracked repository",
            );
        }
        if work.has_left_behind(branch)? {
            let why = format!("card {id} has gone on without some commits of its branch {branch}");
            return ask(
                "MERGE_FAILED",
                why,
                &format!("Bring all your work onto {branch}, and switch to it"),
            );
        }
        match (work.uncommitted.is_empty(), work.history.commits) {
            (true, Commits::None) => Err(Failure::new(
                "NOTHING_TO_MERGE",
                format!(
                    "card {id} has changed nothing. To remove it and its worktree: stib cards delete {id}"
                ),
            )),
            (true, _) => Ok(()),
            (false, _) => self.check_uncommitted(),
        }
    }

    fn check_uncommitted(&self) -> Result<(), Failure> {
        let (changes, id) = (&self.work.uncommitted, self.card.id);
        let paths: Vec<_> = changes.iter().map(|change| &*change.path).collect();
        if !self.commits {
            let squash = if self.squashes { " --squash" } else { "" };
            let why = format!(
                "card {id} has uncommitted work:\n{}\nTo commit it and merge: stib merge {id} --commit{squash}",
                list_paths(paths)
            );
            return Err(Failure::new("WORKTREE_DIRTY", why));
        }
        // Such a filter may be what encrypts the file. The agent may have added its attribute, or removed it.
        let own = Files::open(&self.work.git_dir, self.work.top.as_deref())?;
        let mut unfiltered = own.without_info_attributes()?.unfiltered(&paths)?;
        unfiltered.extend(self.files_for_merging()?.unfiltered(&paths)?);
        match (unfiltered.first_key_value(), &self.work.top) {
            (Some((file, filter)), Some(top)) => Err(Failure::new(
                "WORKTREE_DIRTY",
                format!(
                    "{} is committed through the filter {filter}, which Stib does not run, since only the repository's \
                     settings define it. If it is yours, commit in {} yourself, and merge again",
                    path(file),
                    path(top)
                ),
            )),
            _ => Ok(()),
        }
    }

    /// The refusal of a merge that would change no file. After a squash that was made without Stib,
    /// git cannot see what the card has taken back since, and the merge would pass for having done so.
    pub(super) fn without_effect(&self) -> Failure {
        let (branch, id) = (&self.destination.branch, self.card.id);
        let request = format!(
            "Merge {branch} into your branch, take back again what you had taken back, and commit"
        );
        let why = format!(
            "merging card {id} would change nothing in {branch}. To remove the card: stib cards delete {id}\n\
             If {branch} has something that the card has taken back: {}",
            self.send_command(&request)
        );
        Failure::new("NOTHING_TO_MERGE", why)
    }
}
