//! The real programs under kills, damage and abuse.
#![allow(clippy::unwrap_used)]

#[path = "../support/load.rs"]
mod load;
#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod damage;
mod formats;
mod kills;
mod losses;
mod removals;
mod sockets;
mod unreadable;
