//! The folders in which a card's agent and commands may run, also after one has moved or vanished.

use std::path::{Path, PathBuf};

use super::Card;
use super::setup::Substitutes;
use crate::model::board::project::Project;

impl Card {
    fn worktrees(&self) -> impl Iterator<Item = &PathBuf> {
        let own = self.setup.worktree.iter().map(|worktree| &worktree.path);
        own.chain(&self.setup.worktrees)
    }

    /// The folders in which this card's commands may run. A former path of the project counts for
    /// as long as the card or one of its commands works there.
    pub fn roots(&self, project: &Project) -> Vec<PathBuf> {
        let is_in_use = |former: &&PathBuf| {
            let commands = self
                .waits
                .iter()
                .filter_map(|wait| wait.command_directory());
            let mut directories = commands.chain([&self.setup.directory]);
            directories.any(|directory| directory.starts_with(former))
        };
        let others = (self.worktrees()).chain(project.former_paths.iter().filter(is_in_use));
        [project.path_for(self.owner).into()]
            .into_iter()
            .chain(others.cloned())
            .collect()
    }

    /// The folders to use if `directory` no longer exists.
    pub fn substitutes(&self, directory: &Path, project: &Project) -> Substitutes {
        let moved = |folder: &Path| {
            let mut former = project.former_paths.iter();
            let inner = former.find_map(|former| folder.strip_prefix(former).ok())?;
            Some(project.path_for(self.owner).join(inner))
        };
        let around = self.worktrees().filter(|root| directory.starts_with(root));
        let worktree = around.max().cloned();
        let folders = [
            moved(directory),
            worktree.clone(),
            worktree.as_deref().and_then(moved),
        ];
        Substitutes {
            folders: folders.into_iter().flatten().collect(),
            is_agents_worktree: (worktree.iter())
                .any(|root| self.setup.directory.starts_with(root)),
            worktree,
        }
    }
}
