//! Merging a card's work into the caller's checkout, completely or not at all.

use std::io;

use serde::Serialize;

use super::destination::Destination;
use super::history;
use super::squash_records::Squash;
use super::work::Work;
use crate::api::replies::CardView;
use crate::cli::render::output::note;
use crate::cli::worktrees::losses::list_paths;
use crate::cli::worktrees::signals::SignalGuard;
use crate::client::failure::Failure;
use crate::model::text::{count, shorten};
use crate::sys::git::Git;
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
        let earlier = work.last_squash_in(destination)?;
        if work.uncommitted.is_empty() && self.is_merged(earlier.as_ref())? {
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
        let base = earlier.map(|squash| squash.source);
        let unsigned = || self.author().map(Author::without_signing);
        let tree = self.merged_tree(&trial, &base, &self.commit_card(&work.files, unsigned)?)?;
        if method != Method::FastForward && tree == destination.tree {
            return Err(self.without_effect());
        }
        destination.check_room(&trial, &tree)?;
        let author = (method != Method::FastForward)
            .then(|| self.author())
            .transpose()?;
        let inherited = self.missing(&work.history.start, &destination.head)?;

        let own = Files::open(&work.git_dir, work.top.as_deref())?.with_required_filters()?;
        let (files, theirs) = (
            destination.files()?.with_required_filters()?,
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
        if method == Method::Squash {
            let (source, commit) = (theirs.clone(), commit.clone());
            work.record_squash(Squash { source, commit })
                .map_err(failed)?;
        }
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

    /// `standing` is the last squash of Stib's that is not reverted. A reverted one can be made again.
    fn is_merged(&self, standing: Option<&Squash>) -> io::Result<bool> {
        let (work, tips) = (self.work, std::slice::from_ref(&self.destination.head));
        if self.missing(&work.history.head, &self.destination.head)? == 0 {
            return Ok(true);
        }
        match work.has_recorded_squash_in(tips)? {
            true => Ok(standing.is_some_and(|squash| squash.source == work.history.head)),
            false => work.is_squashed_into(tips, &work.committed()?),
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
    pub(super) fn files_for_merging(&self) -> io::Result<Files> {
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
            head, branch, tree, ..
        } = self.destination;
        let merged = match base {
            None => files.merge_trees(&[head], theirs),
            Some(base) => files.merge_as(tree, &[&[head.clone(), base.clone()]], theirs),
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
            "card {} conflicts with {branch}, so nothing was changed:\n{}",
            self.card.id,
            list_paths(&paths)
        );
        let request =
            format!("{first} {branch} into your branch, resolve the conflicts, and commit");
        let message = self.with_remedy(&why, &request);
        Err(Failure::new("MERGE_CONFLICT", message))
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
