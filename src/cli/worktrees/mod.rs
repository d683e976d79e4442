//! The git worktrees that Stib makes for cards. The caller's own process does this, since the daemon
//! sees no repository.

pub mod base;
mod branches;
mod caches;
pub mod cleaning;
mod commits;
pub mod creation;
pub mod destination;
mod file_times;
mod history;
mod included;
pub mod line_counts;
pub mod located;
pub mod losses;
mod merge_checks;
pub mod merging;
pub mod naming;
pub mod pager;
mod removal;
pub mod repair;
pub mod repositories;
mod signals;
mod squash_records;
mod squashes;
mod submodules;
pub mod unfinished;
mod unsaved_files;
pub mod work;
