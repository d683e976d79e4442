//! Cards' worktrees and repositories' layouts, with real git and a standalone daemon.

mod deletion;
mod layouts;
mod losses;
mod making;
mod moves;
mod repository;
mod submodules;
