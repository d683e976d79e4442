//! The board, card watches and notifications, through the real programs and a standalone daemon.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;
#[path = "../support/webhook.rs"]
mod webhook;

mod columns;
mod delegation;
mod folders;
mod leftovers;
mod notifications;
mod outages;
mod own_waits;
mod wait_endings;
mod watch_modes;
mod watch_refusals;
mod watching;
mod worktrees;
