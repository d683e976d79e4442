//! Which variables agents, waits and notifications get, and whose.
#![allow(clippy::unwrap_used)]

#[path = "../support/shell.rs"]
mod shell;
#[path = "../support/standalone.rs"]
mod standalone;

mod logins;
mod network;
mod shells;
mod unasked;
