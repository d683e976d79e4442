//! Making, finding, repairing and removing cards' git worktrees. The caller's own process does this,
//! since the daemon sees no repository.

pub mod base;
pub mod caches;
pub mod commits;
pub mod creation;
mod file_times;
pub mod included;
pub mod located;
pub mod losses;
pub mod naming;
mod removal;
pub mod repair;
pub mod signals;
pub mod submodules;
pub mod unfinished;
mod unsaved_files;
