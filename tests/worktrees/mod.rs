//! Cards' worktrees and repositories' layouts, with real git and a standalone daemon.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod deletion;
mod layouts;
mod losses;
mod making;
mod moves;
mod repository;
mod submodules;
