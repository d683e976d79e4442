//! Cards' worktrees and repositories' layouts, with real git and a standalone daemon.

mod clean;
mod deletion;
mod diff;
mod layouts;
mod losses;
mod making;
mod merge;
mod moves;
mod repository;
mod squashes;
mod submodules;
