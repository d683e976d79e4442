//! Merging a card's work into the caller's checkout, completely or not at all.

use std::io;

use serde::Serialize;

use super::commits::operations;
use super::destination::Destination;
use super::history::{self, Commits};
use super::losses::{Kind, list_paths};
use super::signals::SignalGuard;
use super::work::Work;
use crate::api::replies::CardView;
use crate::cli::render::layout::path;
use crate::cli::render::output::note;
use crate::client::failure::Failure;
use crate::model::text::{count, shorten};
use crate::sys::git::Git;
use crate::sys::git::changes::Status;
use crate::sys::git::files::Files;
use crate::sys::git::merging::{Author, Merged};

const SUBJECT_CHARS: usize = 72;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    FastForward,
    MergeCommit,
    Squash,
    /// The checkout had the work already.
    Already,
}

pub struct Merge<'a> {
    pub card: &'a CardView,
    /// The card's branch.
    pub branch: &'a str,
    pub work: &'a Work<'a>,
    pub destination: &'a Destination,
    pub squashes: bool,
    /// Whether the card's uncommitted work may be committed.
    pub commits: bool,
}

impl Merge<'_> {
    /// Returns how the work was merged, and the commit that the checkout is at now.
    pub fn perform(&self) -> Result<(Method, String), Failure> {
        let (work, destination) = (self.work, self.destination);
        self.check_card()?;
        if work.uncommitted.is_empty() && self.is_merged()? {
            return Ok((Method::Already, destination.head.clone()));
        }
        destination.check_committed()?;
        let method = match self.squashes {
            true => Method::Squash,
            false if self.missing(&destination.head, &work.history.head)? == 0 => {
                Method::FastForward
            }
            false => Method::MergeCommit,
        };
        // Everything is first tried with objects in a scratch folder, so that a refusal leaves none.
        let trial = self.files_for_merging()?.with_objects_of(&work.files);
        let base = work.last_squashed_into(&destination.head)?;
        let unsigned = || self.author().map(Author::without_signing);
        let tree = self.merged_tree(&trial, &base, &self.commit_card(&work.files, unsigned)?)?;
        destination.check_room(&trial, &tree)?;
        let author = (method != Method::FastForward)
            .then(|| self.author())
            .transpose()?;
        let inherited = self.missing(&work.history.start, &destination.head)?;

        let own = Files::open(&work.git_dir, work.top.as_deref())?;
        let (files, theirs) = (
            destination.files()?,
            self.commit_card(&own, || self.author())?,
        );
        let commit = match author {
            None => theirs.clone(),
            Some(author) => {
                let mut parents = vec![&*destination.head];
                parents.extend((method == Method::MergeCommit).then_some(&*theirs));
                let tree = self.merged_tree(&self.files_for_merging()?, &base, &theirs)?;
                let message = self.message(method, &base)?;
                files
                    .commit_tree(&tree, &parents, &message, &author)
                    .map_err(failed)?
            }
        };
        let _signals = SignalGuard::defer()?;
        let reason = format!("merge {}: by Stib", self.branch);
        destination
            .advance(&files, &commit, &reason)
            .map_err(failed)?;
        // The merge is made, so what fails now is no refusal.
        let rest = self.advance_card(&own, &theirs);
        if let Err(error) =
            rest.and(destination.note_what_is_left(&files, &commit, work.top.as_deref()))
        {
            note(&format!("after the merge: {error}"));
        }
        if inherited > 0 {
            let commits = count(inherited, "commit");
            note(&format!(
                "the merge also took in {commits} of the card's base, which {} lacked",
                destination.branch
            ));
        }
        Ok((method, commit))
    }

    /// How many commits `tip` has that `other` has not.
    fn missing(&self, tip: &str, other: &str) -> io::Result<usize> {
        Ok(
            history::list(&Git::of(&self.work.git_dir.own), tip, &[other])?
                .lines()
                .count(),
        )
    }

    fn is_merged(&self) -> io::Result<bool> {
        let (work, head) = (self.work, &self.destination.head);
        Ok(self.missing(&work.history.head, head)? == 0
            || work.is_squashed_into(std::slice::from_ref(head), &work.committed()?)?)
    }

    /// The command that gives the card's agent `message`.
    fn send(&self, message: &str) -> String {
        format!(
            "stib send {} {}",
            self.card.id,
            shlex::try_quote(message).unwrap_or_default()
        )
    }

    fn check_card(&self) -> Result<(), Failure> {
        let (work, id, branch) = (self.work, self.card.id, self.branch);
        let ask = |code, why: String, request: &str| {
            Err(Failure::new(
                code,
                format!("{why}\nTo have the agent mend that: {}", self.send(request)),
            ))
        };
        if let Some(Kind::InProgress(operation)) =
            work.top.as_ref().and(operations(&work.git_dir).first())
        {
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

    fn author(&self) -> Result<Author, Failure> {
        Author::of(&self.destination.git_dir)?.ok_or_else(|| {
            let why = "git does not know who you are, so it can make no commit. Tell it:\n  \
                       git config --global user.name NAME\n  git config --global user.email ADDRESS";
            Failure::new("MERGE_FAILED", why)
        })
    }

    fn subject(&self) -> String {
        shorten(&self.card.title, SUBJECT_CHARS)
    }

    fn message(&self, method: Method, base: &Option<String>) -> io::Result<String> {
        if method != Method::Squash {
            return Ok(format!(
                "Merge branch '{}'\n\n{}",
                self.branch,
                self.subject()
            ));
        }
        let options = "rev-list --reverse --no-merges --no-commit-header".split(' ');
        let range = [
            "--format=* %s",
            &self.work.history.head,
            "--not",
            &self.destination.head,
            base.as_ref().unwrap_or(&self.destination.head),
            "--",
        ];
        let subjects =
            Git::of(&self.work.git_dir.own).run(&options.chain(range).collect::<Vec<_>>())?;
        Ok(format!("{}\n\n{subjects}", self.subject()))
    }

    /// The commit that has all of the card's work. If some is uncommitted, no ref has that commit yet.
    fn commit_card(
        &self,
        files: &Files,
        author: impl FnOnce() -> Result<Author, Failure>,
    ) -> Result<String, Failure> {
        let (changes, head) = (&self.work.uncommitted, &self.work.history.head);
        if changes.is_empty() {
            return Ok(head.clone());
        }
        let (author, tree) = (author()?, files.write_tree(changes).map_err(failed)?);
        files
            .commit_tree(&tree, &[head], &self.subject(), &author)
            .map_err(failed)
    }

    /// An agent may have written the repository's `info/attributes`, which could settle a conflict unseen.
    fn files_for_merging(&self) -> io::Result<Files> {
        self.destination.files()?.without_info_attributes()
    }

    /// `base` is the card's last commit that an earlier squash has taken in, which git cannot know.
    fn merged_tree(
        &self,
        files: &Files,
        base: &Option<String>,
        theirs: &str,
    ) -> Result<String, Failure> {
        let Destination {
            head,
            branch,
            git_dir,
            ..
        } = self.destination;
        let merged = match base.as_slice() {
            [] => files.merge_trees(&[head], theirs),
            base => {
                let tree =
                    Git::of(&git_dir.own).run(&["rev-parse", &format!("{head}^{{tree}}")])?;
                files.merge_from(base, &tree, theirs)
            }
        };
        let paths = match merged.map_err(failed)?.pop() {
            Some(Merged::Tree(tree)) => return Ok(tree),
            Some(Merged::Conflicts(paths)) => paths,
            None => return Err(failed(io::Error::other("git gave no result"))),
        };
        let first = if self.work.uncommitted.is_empty() {
            "Merge"
        } else {
            "Commit your work, merge"
        };
        let why = format!(
            "card {} conflicts with {branch}, so nothing was changed:\n{}\nTo have the agent mend that: {}",
            self.card.id,
            list_paths(&paths),
            self.send(&format!(
                "{first} {branch} into your branch, resolve the conflicts, and commit"
            ))
        );
        Err(Failure::new("MERGE_CONFLICT", why))
    }

    /// Puts the commit of the card's uncommitted work on its branch.
    fn advance_card(&self, files: &Files, commit: &str) -> io::Result<()> {
        let head = &self.work.history.head;
        if commit == head {
            return Ok(());
        }
        let git = Git::of(&self.work.git_dir.own).without_configured_hooks()?;
        let reason = format!("commit: {}", self.subject());
        git.run(&["update-ref", "-m", &reason, "HEAD", commit, head])?;
        files.reset_index(commit)
    }
}

fn failed(error: io::Error) -> Failure {
    Failure::new("MERGE_FAILED", format!("nothing was merged: {error}"))
}
