//! Removing a worktree, git's record of it and its branch. `git worktree remove` fails on a broken
//! link and on a read-only folder, and leaves the records of worktrees inside it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::located::LocatedWorktree;
use super::naming::{BRANCH_PREFIX, is_card_worktree};
use crate::sys::git::Git;
use crate::sys::{Context, if_exists};

impl LocatedWorktree {
    /// Removes the worktree with all that is in it, and its branch unless that has commits of its
    /// own. Returns whether the branch is kept.
    pub fn remove(&self) -> io::Result<bool> {
        self.remove_folders()?;
        let Some((git, tip)) = self.branch_tip() else {
            return Ok(false);
        };
        let is_merged = self.is_merged(&git, &tip).unwrap_or(false);
        Ok(!is_merged || self.delete_branch(git).is_err())
    }

    /// Removes the worktree and its branch, for a caller who knows that neither holds any work.
    pub fn remove_with_branch(&self) -> io::Result<()> {
        self.remove_folders()?;
        (self
            .branch_tip()
            .filter(|_| self.branch.starts_with(BRANCH_PREFIX)))
        .map_or(Ok(()), |(git, _)| self.delete_branch(git))
    }

    fn remove_folders(&self) -> io::Result<()> {
        // The path comes from the daemon, which stored what a caller sent without checking it.
        if self.git_dir.is_none() && !is_card_worktree(&self.path) && self.exists() {
            return Err(io::Error::other("neither git nor Stib made it"));
        }
        remove_folder(&self.path)?;
        let Some(repository) = &self.repository else {
            return Ok(());
        };
        let records = repository.common.join("worktrees");
        let inside = repository
            .worktrees()
            .into_iter()
            .filter(|(_, top)| top.starts_with(&self.path));
        let inside = inside
            .map(|(git_dir, _)| git_dir)
            .chain(self.git_dir.clone());
        // A git that was killed early has not yet written which folder its record is for.
        let unwritten = self.path.file_name().map(|name| records.join(name));
        let unwritten = unwritten.filter(|record| !record.join("gitdir").exists());
        for record in inside.map(|git_dir| git_dir.own).chain(unwritten) {
            remove_folder(&record)?;
        }
        Ok(())
    }

    fn branch_tip(&self) -> Option<(Git, String)> {
        let git = Git::of(&self.repository.as_ref()?.common);
        let tip = git.commit(&format!("refs/heads/{}", self.branch)).ok()??;
        Some((git, tip))
    }

    /// Whether another branch or a tag has all the commits. The branch's own copy on a remote does
    /// not count, nor does another card's branch, except the lead's.
    fn is_merged(&self, git: &Git, tip: &str) -> io::Result<bool> {
        let lead = self
            .lead_branch
            .iter()
            .map(|branch| format!("refs/heads/{branch}"));
        let mut arguments = vec![
            "rev-list".to_owned(),
            "-1".into(),
            "--ignore-missing".into(),
        ];
        arguments.extend([tip, "--not", "HEAD", "--tags"].map(String::from));
        arguments.extend([format!("--exclude={BRANCH_PREFIX}*"), "--branches".into()]);
        arguments.extend([format!("--exclude=*/{BRANCH_PREFIX}*"), "--remotes".into()]);
        arguments.extend(lead.chain(["--".into()]));
        Ok(self.branch.starts_with(BRANCH_PREFIX) && git.run(&arguments)?.is_empty())
    }

    /// Deletes the branch. Git refuses while the branch is checked out somewhere.
    fn delete_branch(&self, git: Git) -> io::Result<()> {
        let arguments = ["branch", "--delete", "--force", "--", &self.branch];
        git.without_configured_hooks()?.run(&arguments).map(drop)
    }
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    let removal = match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(folder);
            fs::remove_dir_all(folder)
        }
        removal => removal,
    };
    if_exists(removal).context(format_args!("cannot remove {}", folder.display()))?;
    Ok(())
}

/// Makes a tree's folders writable. Some tools, such as Go, make the folders of their caches
/// read-only.
fn make_writable(folder: &Path) {
    if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        // If this fails, the removal reports what is still in the way.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.for_each(|entry| make_writable(&entry.path()));
    }
}
